"""The reference exports, each with its right answer."""

import json
import re

import nibabel
import numpy as np
import pytest

from model.errors import Refused
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.scans.write import write_nifti
from tests.scans.expected import check_marker, value_at


def check_refusal(path, case):
    with pytest.raises(Refused) as refusal:
        read_scan([path])
    for pattern in case["message_must_match"]:
        assert re.search(pattern, str(refusal.value), re.IGNORECASE)


def check_reading(path, case, tmp_path):
    scan = read_scan([path])
    for marker in case.get("markers", []):
        check_marker(scan.volume, marker, case["tolerance"])
    for probe in case.get("probes", []):
        low, high = probe["hu_range"]
        assert low <= value_at(scan.volume, probe["lps_mm"]) <= high
    low, high = case["hu_bounds"]
    assert low <= scan.volume.voxels.min() <= scan.volume.voxels.max() <= high
    assert scan.describe()["resampled"] == case.get("resampled", False)
    if expected := case.get("mask"):
        mask = Volume((scan.volume.voxels > 200).astype(np.uint8), scan.volume.affine)
        write_nifti(mask, tmp_path / "mask.nii.gz", like=scan)
        saved = nibabel.load(tmp_path / "mask.nii.gz")
        assert list(saved.shape) == expected["shape"][:3]
        assert saved.header.get_xyzt_units()[0] == expected["unit"]
        assert np.allclose(saved.affine, expected["affine"], 0, expected["affine_tolerance"])
        assert np.array_equal(np.asarray(saved.dataobj).T, mask.voxels)


@pytest.mark.parametrize("folder", ["inputs", "inputs/public"])
def test_every_case_is_read_right_or_refused_with_its_cause(shared, folder, tmp_path, subtests):
    cases = json.loads((shared / folder / "expected.json").read_text())["cases"]
    assert cases
    for name, case in cases.items():
        with subtests.test(name):
            if case["expect"] == "refuse":
                check_refusal(shared / folder / case["file"], case)
            else:
                check_reading(shared / folder / case["file"], case, tmp_path)
