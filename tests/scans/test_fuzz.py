"""A damaged export gives a volume or a refusal: never another error, a crash or a hang."""

import contextlib
import os

import numpy as np
import pytest

from model.errors import Refused
from model.scans.read import read_scan
from tests.scans.exports.anatomy import pick, random_volume
from tests.scans.exports.dicom import PATIENT_ID, random_series, series_files
from tests.scans.exports.packing import as_upload, pack
from tests.scans.exports.volumes import volume_files

SEEDS = range(int(os.environ.get("BISEGMAMBA_FUZZ_SEEDS", 60)))
EXTREMES = (
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\xc0\x7f",
    b"1e99",
    b"-1",
    b"nan",
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom", "error::RuntimeWarning")


def export(rng):
    if rng.integers(2):
        return series_files(random_series(rng))
    return volume_files(rng, random_volume(rng))


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.integers(1, 4)):
        at = rng.integers(min(len(data), pick(rng, 400, 1000, len(data))))
        patch = pick(rng, rng.bytes(1), rng.bytes(1), rng.bytes(8), *EXTREMES)
        data[at : at + pick(rng, *[len(patch)] * 6, 0, 30)] = patch
    return bytes(data)


@pytest.mark.parametrize("seed", SEEDS)
def test_changed_bytes_give_a_usable_volume_or_a_refusal(seed, tmp_path, caplog):
    rng = np.random.default_rng(seed)
    files = export(rng)
    files = pack(rng, files) if seed % 3 == 0 else files
    for _ in range(20):
        name = pick(rng, *files)
        try:
            scan = read_scan(as_upload(files | {name: mutate(rng, files[name])}, tmp_path))
        except Refused as refusal:
            said = str(refusal)
        else:
            said = str(scan.describe())
            assert scan.volume.voxels.ndim == 3
            assert np.isfinite(scan.volume.voxels).all()
            assert 0 < scan.volume.voxel_ml < np.inf
        assert "\n" not in said
        assert PATIENT_ID not in said + caplog.text


@pytest.mark.parametrize("seed", SEEDS)
def test_a_file_cut_short_never_gives_another_volume(seed, tmp_path):
    rng = np.random.default_rng(seed)
    files = pack(rng, export(rng))
    whole = read_scan(as_upload(files, tmp_path)).volume
    for _ in range(8):
        name = pick(rng, *files)
        cut = files[name][: rng.integers(min(132, len(files[name]) - 1), len(files[name]))]
        with contextlib.suppress(Refused):
            volume = read_scan(as_upload(files | {name: cut}, tmp_path)).volume
            assert np.array_equal(volume.voxels, whole.voxels)
            assert np.array_equal(volume.affine, whole.affine)
