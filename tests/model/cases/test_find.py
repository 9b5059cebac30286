import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from model.cases.find import find_cases
from model.errors import Refused
from tests import necks
from tests.app.cohort.files import nifti, series, voxels

BRATS = ("t1", "t1ce", "t2", "flair")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "cohort"


def found(*paths, channels=()):
    """Each case's id, with how many files it has."""
    cases = find_cases(paths, channels)
    return {case.id: len(case.files()) for case in cases}


def test_a_study_is_one_case_however_its_series_are_filed(root):
    series(root / "DICOM/ST1/SE1", number=1)
    series(root / "DICOM/ST1/SE2", number=2)
    (root / "DICOMDIR").write_bytes(b"")
    with zipfile.ZipFile(root / "viewer.zip", "w") as viewer:
        viewer.writestr("viewer.exe", "MZ")
    assert found(root) == found(root / "DICOMDIR") == {"cohort": 18}


def test_a_tree_of_studies_is_named_by_the_widest_folder_of_each(root):
    series(root / "p1/2020/thin", "a", 1)
    series(root / "p1/2020/thick", "a", 2)
    series(root / "p2/2020", "b", PatientID="2")
    series(root / "p2/2021", "c", PatientID="2")
    assert found(root) == {"p1": 16, "p2/2020": 8, "p2/2021": 8}


def test_patients_stay_apart_when_an_anonymiser_gave_them_one_study_uid_or_none(root):
    for patient in "ab":
        series(root / patient, patient, StudyInstanceUID="1.2.3")
    for patient in "cd":
        series(root / patient, patient, StudyInstanceUID="", PatientID="")
    shutil.copytree(root / "a", root / "copy of a")
    assert found(root) == dict.fromkeys(["a", "b", "c", "copy of a", "d"], 8)


def test_studies_dumped_into_one_folder_are_told_apart(root):
    for study in "abc":
        series(root, study, pixels=voxels(0, (12, 4, 4)))
    assert found(root) == {"a1_000": 12, "b1_000": 12, "c1_000": 12}


def test_slices_named_one_by_one_are_one_case(root):
    assert found(*series(root).iterdir()) == {"cohort": 8}


def test_volumes_archives_and_damaged_files_are_cases_but_clutter_is_not(root):
    nifti(root / "a.nii.gz")
    nifti(root / "deep/b.nii").rename(root / "deep/b")
    series(root / "c")
    (root / "d").mkdir()
    for name in ("broken.NII.GZ", "e.zip", "d/1.dcm", "._a.nii.gz", "notes.xlsx", "list.csv"):
        (root / name).write_text("junk")
    (root / "loop").symlink_to(root)
    assert found(root) == {"a": 1, "broken": 1, "c": 8, "d": 1, "deep/b": 1, "e": 1}


def test_equal_names_gain_their_folders(root):
    scans = [nifti(root / folder / "scan.nii.gz") for folder in ("a/x", "b/x")]
    assert list(found(*scans, scans[0], nifti(root / "c.nii"))) == ["a/x/scan", "b/x/scan", "c"]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("{case}_{name}.nii.gz", ["0000", "0001", "0002", "0003"]),
        ("{case}/{case}_{name}.nii.gz", [*BRATS, "seg"]),
        ("{case}/{case}-{name}.nii.gz", ["t1n", "t1c", "t2w", "t2f", "seg"]),
        ("{case}/{name}.nii", ["T1", "T1ce", "T2", "T2_FLAIR", "mask"]),
    ],
)
def test_channels_are_joined(root, pattern, names):
    for case in ("Case_001", "Case_002"):
        for name in names:
            nifti(root / pattern.format(case=case, name=name))
    nifti(root / "four_d.nii.gz")
    assert found(root, channels=BRATS) == {"Case_001": 4, "Case_002": 4, "four_d": 1}


def test_a_folder_without_scans_is_refused(root):
    root.mkdir()
    with pytest.raises(Refused, match="holds no NIfTI"):
        found(root)


@pytest.mark.parametrize("other", [{"PatientName": "Case^2"}, {"StudyDate": "20211224"}])
def test_studies_stay_apart_when_an_anonymiser_gave_them_one_uid_and_one_id(root, other):
    same = {"StudyInstanceUID": "1.2.3", "PatientID": "ANON"}
    series(root / "a", "a", **same)
    series(root / "b", "b", **same | other)
    assert found(root) == {"a": 8, "b": 8}


def test_no_archive_of_a_patient_is_passed_over(root, tmp_path):
    series(root / "a")
    (root / "DICOMDIR").write_bytes(b"")
    packed = Path(shutil.make_archive(tmp_path / "b", "zip", series(tmp_path / "b", "b")))
    for name in ("b.zip", "1.2.840.3", "notes.xlsx"):
        shutil.copy(packed, root / name)
    Path(shutil.make_archive(tmp_path / "b", "bztar", tmp_path / "b")).rename(root / "d.tbz2")
    (root / "e.tar.zst").write_bytes(b"\x28\xb5\x2f\xfd")
    assert found(root) == {"1.2.840.3": 1, "a": 8, "b": 1, "d": 1, "e": 1}


@pytest.mark.parametrize(
    "keywords", [["StudyInstanceUID"], ["StudyInstanceUID", "SeriesInstanceUID"]]
)
def test_a_study_uid_for_each_slice_still_makes_one_case_for_each_patient(root, keywords):
    for folder, patient in [("p1", "A"), ("both", "B"), ("both", "C")]:
        necks.series(
            root / folder,
            voxels(0, (12, 4, 4)),
            np.eye(4),
            patient,
            first=100 * ord(patient),
            each=lambda z, patient=patient: {key: necks.uid(patient, key, z) for key in keywords},
        )
    assert found(root) == {"both/IM6600": 12, "both/IM6700": 12, "p1": 12}


@pytest.mark.parametrize(
    ("scan", "mask"),
    [
        ("p01.nii.gz", "p01_seg.nii.gz"),
        ("p01.nrrd", "p01.seg.nrrd"),
        ("p01_ct.nii", "p01-label_v2.nii"),
        ("img07.nii", "label07.nii"),
        ("p01/cta.nii.gz", "p01/Segmentation.nii.gz"),
        ("p01/cta.nii.gz", "p01/segmentations/vessel.nii.gz"),
        ("imagesTr/p01_0000.nii", "labelsTr/p01.nii"),
        ("seg_study_1.nii", "seg_study_1_mask.nii"),
    ],
)
def test_a_file_that_is_named_as_a_mask_is_no_case(root, scan, mask):
    files = [necks.itk(root / name, voxels(0), np.eye(4)) for name in (scan, mask)]
    for paths in ([root], files):
        assert [case.path for case in find_cases(paths)] == [files[0]]
    assert [case.path for case in find_cases(files[1:])] == [files[1]]


def test_a_scan_whose_name_only_begins_like_a_mask_s_is_kept(root):
    for name in ("gt_hospital_3.nii", "segment_1.nii", "a.nii"):
        nifti(root / name)
    assert list(found(root)) == ["a", "gt_hospital_3", "segment_1"]


def test_a_dicom_mask_beside_a_volume_is_no_case(root, tmp_path):
    neck = necks.neck(slices=8)
    necks.rtstruct(root / "p1.dcm", necks.series(tmp_path, neck.scan, neck.affine), neck.discs)
    nifti(root / "p1.nii")
    assert found(root) == {"p1": 1}


def test_a_folder_that_cannot_be_read_is_a_case_that_will_fail(root, monkeypatch):
    def scandir(folder, real=os.scandir):
        if Path(folder).name == "locked":
            raise PermissionError
        return real(folder)

    nifti(root / "a.nii")
    (root / "locked").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert [case.sources for case in find_cases([root])] == [(root / "a.nii",), (root / "locked",)]
    assert [case.id for case in find_cases([root / "locked"])] == ["locked"]
