import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest

from tests import necks
from tests.app.cli.running import refusal, succeed, table
from tests.app.cohort.files import nifti, series
from tests.model.tiny import tiny_model

COMMAND = Path(sys.executable).with_name("bisegmamba")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "toy"
    return tiny_model(folder, labels={1: "inner", 2: "outer"}, synthetic=True)


@pytest.mark.parametrize("arguments", [["--help"], ["segment", "--help"]])
def test_help_imports_nothing_heavy(arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", COMMAND, *arguments], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "Usage: bisegmamba" in ran.stdout
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "fastapi", "httpx"}


def test_a_terminal_gets_progress_bars_and_stdout_stays_plain(tmp_path):
    ours, theirs = pty.openpty()
    ran = subprocess.run(
        [COMMAND, "phantom", "--seed", "1", "--out", tmp_path],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        text=True,
    )
    os.close(theirs)
    assert b"Drawing" in os.read(ours, 4096)
    os.close(ours)
    assert ran.stdout == f"{tmp_path / 'scan.nii.gz'}\n"


def test_refusals_are_one_sentence(tmp_path, model):
    scan, junk, out = nifti(tmp_path / "a.nii"), tmp_path / "junk.nii", tmp_path / "out"
    junk.write_text("junk")
    assert "no model 'nope'" in refusal("segment", scan, "--model", "nope", "--out", out)
    assert "no file or folder" in refusal("segment", out, "--model", model, "--out", out)
    assert "scan was found" in refusal("segment", junk, "--model", model, "--out", out)
    assert str(junk) in refusal("segment", scan, "--model", model, "--out", junk)
    assert "already exists" in refusal("inspect", scan, "--save", junk)
    assert "must end in" in refusal("inspect", scan, "--save", out / "a.mha")
    assert "no file or folder" in refusal("inspect", tmp_path / "two\nlines")
    assert "A mask must be" in refusal("measure", junk, "--scan", scan, "--model", model)
    assert refusal("import", junk, "--preset", "acdc", "--out", out)
    assert junk.read_text() == "junk"


def test_measure_and_evaluate_take_what_segment_wrote(tmp_path, model):
    scan, out = nifti(tmp_path / "a.nii.gz"), tmp_path / "out"
    succeed("segment", scan, "--model", model, "--out", out)
    report = json.loads(succeed("measure", out / "a/mask.nii.gz", "--scan", scan, "--model", model))
    mask = np.asarray(nibabel.load(out / "a/mask.nii.gz").dataobj)
    assert report["volumes_ml"] == {
        "inner": (mask == 1).sum() / 1000,
        "outer": (mask == 2).sum() / 1000,
    }

    (tmp_path / "true").mkdir()
    shutil.copy(out / "a/mask.nii.gz", tmp_path / "true/a.nii.gz")
    assert "inner" in succeed("evaluate", out, tmp_path / "true", "--out", tmp_path / "scores")
    shutil.copy(out / "a/mask.nii.gz", tmp_path / "true/unlisted.nii.gz")
    (tmp_path / "test.csv").write_text("id,path\na,a.nii.gz\n")
    options = ("--json", "--cases", tmp_path / "test.csv")
    assert json.loads(succeed("evaluate", out, tmp_path / "true", *options))["mean_dice"] == 1
    assert (tmp_path / "scores/cases.csv").exists()


def test_models_lists_installed_and_bundled_ones(model):
    assert "toy (synthetic" in succeed("models", "--models-dir", model.parent)
    listed = json.loads(succeed("models", "--models-dir", model.parent, "--json"))
    assert (listed[0]["name"], listed[0]["labels"]) == ("toy", {"1": "inner", "2": "outer"})


def test_every_output_of_a_synthetic_model_says_so(tmp_path, model):
    scans, out = (series(tmp_path / "ct"), nifti(tmp_path / "n.nii")), tmp_path / "out"
    assert "synthetic" in succeed(
        "segment", *scans, "--model", model, "--out", out, "--export", "all"
    )
    assert table(out)["ct"]["synthetic"] == "true"
    outputs = (
        {path.name for path in (out / "ct").iterdir()} - {"case.json"} - {".mask.predicted.nii.gz"}
    )
    volumes = {"mask.nii.gz", "uncertainty.nii.gz"}
    assert outputs == {*volumes, "report.json", "report.html", "mask.seg.nrrd", "seg.dcm", "sr.dcm"}
    for name in outputs:
        path = out / "ct" / name
        content = (
            bytes(nibabel.load(path).header["descrip"]) if name in volumes else path.read_bytes()
        )
        assert b"synthetic" in content.lower(), name
    assert not list((out / "n").glob("*.dcm"))


def test_measure_takes_a_mask_in_its_own_numbering_or_as_structures(tmp_path, model):
    neck = necks.neck(slices=8)
    scan = necks.nifti(tmp_path / "scan.nii", neck.scan, neck.affine)

    def volumes_ml(*arguments):
        return json.loads(succeed("measure", *arguments, "--scan", scan, "--model", model))[
            "volumes_ml"
        ]

    files = {
        name: necks.nifti(tmp_path / f"p1_{name}.nii", np.uint8(values)[neck.mask], neck.affine)
        for name, values in {"swapped": [0, 7, 1], "inner": [0, 1, 0], "outer": [0, 0, 1]}.items()
    }
    expected = {"inner": np.sum(neck.mask == 1) / 4000, "outer": np.sum(neck.mask == 2) / 4000}
    assert volumes_ml(files["swapped"], "--labels", "7=inner,1=outer") == pytest.approx(expected)
    assert volumes_ml(files["outer"], files["inner"]) == pytest.approx(expected)


def test_train_is_not_hidden_by_a_model_py_of_the_user_s_own(tmp_path):
    (tmp_path / "model.py").write_text("raise SystemExit('mine')")
    ran = subprocess.run([COMMAND, "train", "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert "--validation-share" in ran.stdout
