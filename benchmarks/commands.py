"""The command line: starting, finding and rerunning a cohort, and the exports of a large CTA."""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from pydicom import uid
from skimage.measure import block_reduce

from benchmarks.data import large_ct
from benchmarks.files import write_series
from benchmarks.table import Row, timed
from model.card import CAROTID_LABELS
from model.cases.find import find_cases
from model.report import preview
from model.report.measure import remeasure
from model.report.schema import MASK_FILE, REPORT_FILE, ModelSummary, Report
from model.results.exports import build
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.scans.write import write_nifti

COMMAND = Path(sys.executable).with_name("bisegmamba")
STUDIES, SLICES, SCANS = 20, 200, 10


def rows() -> Iterator[Row]:
    torch_s = timed(lambda: _run(sys.executable, "-c", "import torch"), 1)
    yield Row(
        "`bisegmamba --help`", timed(lambda: _run(COMMAND, "--help")), torch_s, "import torch"
    )
    for part in (_finding, _cohort, _exports):
        with TemporaryDirectory() as folder:
            yield from part(Path(folder))


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)


def _finding(root: Path) -> Iterator[Row]:
    first = root / "0"
    write_series(large_ct((SLICES, 16, 16)), first, uid.ExplicitVRLittleEndian)
    for study in range(1, STUDIES):
        (root / str(study)).mkdir()
        for file in first.iterdir():
            os.link(file, root / str(study) / file.name)
    assert len(find_cases([root])) == STUDIES
    yield Row(
        f"find {STUDIES} studies of {SLICES} slices",
        timed(lambda: find_cases([root])),
        timed(lambda: [sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(p)) for p in root.iterdir()], 1),
        "SimpleITK's series scan",
    )


def _cohort(root: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    (root / "scans").mkdir()
    for scan in range(SCANS):
        voxels = rng.integers(0, 255, (35, 50, 35), np.uint8)
        write_nifti(Volume(voxels, np.eye(4)), root / f"scans/{scan}.nii.gz")

    def segment(scans: str, out: str) -> float:
        options = ("--model", "hippocampus", "--out", root / out)
        return timed(lambda: _run(COMMAND, "segment", root / scans, *options), 1)

    one_s, all_s = segment("scans/0.nii.gz", "one"), segment("scans", "all")
    yield Row("`segment` one small scan, from a cold start", one_s)
    yield Row(f"`segment` {SCANS} small scans", all_s, SCANS * one_s, "one command each")
    yield Row("the same again, with nothing to do", segment("scans", "all"), all_s, "first run")


def _exports(root: Path) -> Iterator[Row]:
    write_series(large_ct(), root / "scan", uid.ExplicitVRLittleEndian)
    scan = read_scan([root / "scan"])
    arteries = (scan.volume.voxels > 300) & (scan.volume.voxels < 460)
    mask = Volume(arteries.view(np.uint8), scan.volume.affine)
    model = ModelSummary(
        name="m", sha256="0", synthetic=True, channels=("ct",), labels=CAROTID_LABELS
    )
    report = remeasure(Report(model=model, scan={}, volumes_ml={}), mask, scan)
    write_nifti(mask, root / MASK_FILE)
    (root / REPORT_FILE).write_text(report.model_dump_json())

    def reduce() -> None:
        grid = preview.preview_grid(mask)
        preview.preview_scan(scan.volume, grid)
        preview.preview_mask(mask, grid)

    def reduce_plainly() -> None:
        block_reduce(scan.volume.voxels, 2, np.mean)
        block_reduce(mask.voxels, 2, np.max)

    work = "reduce a 512x512x600 scan and mask for the viewer"
    yield Row(work, timed(reduce, 1), timed(reduce_plainly, 1), "scikit-image's block_reduce")
    for name in ("preview_scan", "preview_mask", "seg_nrrd", "dicom_seg", "dicom_sr"):
        seconds = timed(lambda name=name: build(name, root, [root / "scan"], None), 1)
        yield Row(f"export `{name}` of that scan", seconds, note="from the files, reading included")
