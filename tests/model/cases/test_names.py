from pathlib import Path

import pytest

from model.cases.names import mask_stem, scan_stem


@pytest.mark.parametrize(
    "name", ["p.1.nii.gz", "p.1.NII", "p.1.tar.xz", "p.1.dcm.gz", "p.1.dcm.zip"]
)
def test_a_scan_is_named_without_its_suffixes(name):
    assert scan_stem(Path(name)) == "p.1"


@pytest.mark.parametrize(
    ("name", "case"),
    [
        ("07_mask.seg.nrrd", "07"),
        ("label07.nii.gz", "07"),
        ("Segmentation.seg.nrrd", "Segmentation"),
        ("segment_07.mha", "segment_07"),
    ],
)
def test_a_mask_is_named_after_its_case(name, case):
    assert mask_stem(Path(name)) == case
