from pathlib import Path

import pytest

from model.cases.match import mask_name, match_labels


def matched(scans, files, names=()):
    """Each case's scans, with its structures if it has a file for each."""
    matches = match_labels(scans, [(mask_name(Path(file)), Path(file)) for file in files], names)
    return {
        case: (matches.scans[case], *([] if isinstance(mask, Path) else sorted(mask)))
        for case, mask in matches.masks.items()
    }


@pytest.mark.parametrize(
    ("scan", "mask", "case"),
    [
        ("img_07", "label_07.nii", "07"),
        ("p1_0000", "P1_seg.nrrd", "P1"),
        ("p1/imaging", "p1/segmentation.nii.gz", "p1"),
        ("p1/p1_ct", "p1/p1_mask.nii", "p1"),
        ("p1", "p1/RS.1.2.840.dcm", "p1"),
        ("p1_ct", "p1_manual.nii", "p1"),
    ],
)
def test_a_scan_meets_its_mask(scan, mask, case):
    assert matched([scan], [mask]) == {case: ([scan],)}


@pytest.mark.parametrize(
    "pattern",
    ["{c}/{s}", "{c}_{s}", "{s}_{c}", "{s}/{c}", "{c}/{c}_{s}_mask", "{c}/segmentations/{s}"],
)
def test_a_file_for_each_structure(pattern):
    pairs = [("p1", "vessel"), ("p1", "plaque"), ("p10", "plaque")]
    files = [pattern.format(c=case, s=structure) + ".nii" for case, structure in pairs]
    assert matched(["p1_0000", "p10_t1", "p10_t2"], files) == {
        "p1": (["p1_0000"], "plaque", "vessel"),
        "p10": (["p10_t1", "p10_t2"], "plaque"),
    }


def test_a_lone_structure_is_known_by_the_label_s_name():
    assert matched(["p1"], ["p1_plaque.nii"], ["vessel", "plaque"]) == {"p1": (["p1"], "plaque")}


def test_a_missing_file_never_makes_a_wrong_pair():
    assert matched(["p1"], ["p1.nii", "p1_followup.nii"]) == {"p1": (["p1"],), "p1_followup": ([],)}
    assert matched(["case_1"], ["case_2_vessel.nii", "case_2_plaque.nii"]) == {
        "case_2_vessel": ([],),
        "case_2_plaque": ([],),
    }
    assert matched(["p1", "p2"], ["p1_pre.nii", "p2_post.nii"]) == {
        "p1_pre": ([],),
        "p2_post": ([],),
    }
