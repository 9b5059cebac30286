"""Choosing a series, and matching channels."""

import pickle
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from model.errors import Refused
from model.scans.orientation import Reorientation
from model.scans.series import SeriesSummary, SeveralSeries
from model.scans.volume import Volume
from tests.scans.exports.dicom import PATIENT_ID, Series, series_files
from tests.scans.exports.volumes import nifti_image

DESCRIPTIONS = {2: "Native 3.0", 3: "CTA Carotid", 14: "CTA Carotid MIP [cor]"}
BRATS = ("t1n", "t1c", "t2w", "t2f")


def study(**traits):
    files = {}
    for number, description in DESCRIPTIONS.items():
        files |= series_files(Series(number=number, description=description, **traits))
    return files


@pytest.mark.parametrize("blank_uids", [False, True])
def test_several_series_are_listed(read, blank_uids):
    with pytest.raises(SeveralSeries, match=r'3 "CTA Carotid" \(6 slices of 5 mm\)') as refusal:
        read(study(blank_uids=blank_uids))
    expected = [SeriesSummary(n, text, 6, 5, str(n)) for n, text in DESCRIPTIONS.items()]
    assert pickle.loads(pickle.dumps(refusal.value)).series == expected


@pytest.mark.parametrize(
    ("rule", "number"),
    [
        ("3", 3),
        ("003", 3),
        ("2.25.14", 14),
        ("cta  carotid", 3),
        ("NATIVE", 2),
        ("[cor]", 14),
        ("cta*mip*", 14),
    ],
)
def test_a_rule_picks_one(read, rule, number):
    scan = read(study(), series=rule)
    assert (scan.dicom.number, scan.warnings) == (number, ("Skipped 2 other scan(s).",))


@pytest.mark.parametrize(
    ("rule", "code", "listed"),
    [
        ("cta", "several_series", [3, 14]),
        ("venous", "unknown_series", [2, 3, 14]),
        ("0", "unknown_series", [2, 3, 14]),
    ],
)
def test_a_rule_that_picks_none_or_several_lists_them(read, rule, code, listed):
    with pytest.raises(SeveralSeries) as refusal:
        read(study(), series=rule)
    assert refusal.value.code == code
    assert [series.number for series in refusal.value.series] == listed


def test_a_rule_is_not_ignored_for_the_only_series(read):
    with pytest.raises(Refused, match="No series matches"):
        read(series_files(Series(description="Native")), series="CTA")


def test_stacks_that_share_every_name_can_still_be_chosen(read):
    sagittal = series_files(Series(orientation=(0, 1, 0, 0, 0, -1)))
    files = series_files(Series()) | {f"sagittal/{name}": data for name, data in sagittal.items()}
    with pytest.raises(SeveralSeries) as refusal:
        read(files)
    scans = [read(files, series=series.choose) for series in refusal.value.series]
    assert {scan.describe()["orientation"] for scan in scans} == {"LPS", "PIR"}


def test_the_patient_is_cut_out_of_a_description(read):
    named = Series(number=7, description=f"QUIXOTE_Dulcinea {PATIENT_ID} CTA")
    files = series_files(named) | series_files(Series())
    with pytest.raises(SeveralSeries) as refusal:
        read(files)
    said = f"{refusal.value} {refusal.value.series} {read(files, series='quixote').describe()}"
    assert "CTA" in said
    assert not any(word in said.lower() for word in ("quixote", "dulcinea", "90210"))


def test_a_description_is_read_in_its_own_character_set(read):
    series = replace(Series(), description="颈动脉")
    scan = read(series_files(series, SpecificCharacterSet="GB18030"), series="动脉")
    assert scan.dicom.description == "颈动脉"


def channel(value):
    return Volume(np.arange(60, dtype=np.int16).reshape(3, 4, 5) + value, np.diag([1.0, 2, 3, 1]))


def channel_files(names):
    """Reversed, so that the order of arrival is never the answer."""
    return {
        name: nifti_image(channel(i)).to_bytes() for i, name in reversed(list(enumerate(names)))
    }


def test_a_broken_file_does_not_stop_another_being_chosen(read):
    files = channel_files(["good.nii", "cut.nii"])
    files["cut.nii"] = files["cut.nii"][:200]
    assert read(files, series="good").volume.voxels.shape == (3, 4, 5)


@pytest.mark.parametrize(
    ("names", "series"),
    [
        ([f"case_1_{index:04}.nii" for index in range(4)], None),
        ([f"BraTS-001-{name}.nii" for name in (*BRATS, "seg")], None),
        (["t2_study_T1.nii", "t2_study_T1ce.nii", "t2_study_T2.nii", "T2 FLAIR.nii"], None),
        (["w.nii", "z.nii", "y.nii", "x.nii"], "w,z,y,x"),
    ],
)
def test_channels_are_matched_by_index_or_name(read, names, series):
    scan = read(channel_files(names), channels=BRATS, series=series)
    assert [volume.voxels.min() for volume in scan.volumes] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "names",
    [
        ["a.nii", "b.nii", "c.nii", "d.nii"],
        ["t1n.nii", "t1c.nii", "t2w.nii"],
        ["t1c_0000.nii", "t1n_0001.nii", "t2w_0002.nii", "t2f_0003.nii"],
        ["t1n.nii"],
    ],
)
def test_channel_order_is_never_guessed(read, names):
    with pytest.raises(Refused, match=r"needs 4 channels \(t1n, t1c, t2w, t2f\)"):
        read(channel_files(names), channels=BRATS)


def test_two_patients_channels_are_never_joined(read):
    files = channel_files(["p01_t1.nii", "p02_flair.nii"])
    slices = series_files(Series(number=4, description="FLAIR"), PatientID="another")
    for mixed in (files, series_files(Series(description="T1")) | slices):
        with pytest.raises(Refused, match="different cases"):
            read(mixed, channels=("t1", "flair"))
    assert len(read(files, channels=("t1", "flair"), series="p01,p02").volumes) == 2


def test_channels_are_aligned_in_patient_space(read):
    reoriented = Reorientation((2, 0, 1), (True, False, True)).apply_to_volume(channel(0))
    files = channel_files(["t1.nii"]) | {"t2.nii": nifti_image(reoriented).to_bytes()}
    first, second = read(files, channels=("t1", "t2")).volumes
    assert np.array_equal(first.voxels, second.voxels)
    files["t2.nii"] = nifti_image(Volume(channel(0).voxels, np.eye(4))).to_bytes()
    with pytest.raises(Refused, match="grid"):
        read(files, channels=("t1", "t2"))


def test_a_4d_file_is_read_only_once_its_volumes_are_named(read):
    data = np.stack([channel(index).voxels.T for index in range(4)], axis=-1)
    files = {"all.nii": nibabel.Nifti1Image(data, np.eye(4)).to_bytes()}
    with pytest.raises(Refused, match="stored order, as in `series` t1n,t1c,t2w,t2f"):
        read(files, channels=BRATS)
    scan = read(files, channels=BRATS, series="FLAIR, T1w, t1gd, T2w")
    assert [volume.voxels.min() for volume in scan.volumes] == [1, 2, 3, 0]


def test_the_names_for_a_cohort_s_4d_files_do_not_swap_its_separate_ones(read):
    scan = read(channel_files(["t1.nii", "flair.nii"]), channels=("t1", "flair"), series="flair,t1")
    assert [volume.voxels.min() for volume in scan.volumes] == [0, 1]


@pytest.mark.parametrize("other", [{"PatientID": "2"}, {"PatientName": "Panza^Sancho"}])
def test_two_patients_with_one_series_uid_are_never_interleaved(read, other):
    between = series_files(Series(origin_mm=(-5, -8, -9)), **other)
    with pytest.raises(SeveralSeries, match="holds 2 series"):
        read(series_files(Series()) | {f"other/{name}": data for name, data in between.items()})


@pytest.mark.parametrize("rule", ["venous", "4"])
def test_a_rule_never_picks_between_patients(read, rule):
    stray = series_files(Series(number=4, description="Venous"), PatientID="another")
    files = series_files(Series()) | stray
    with pytest.raises(SeveralSeries, match="several patients") as refusal:
        read(files, series=rule)
    assert [read(files, series=one.choose).dicom.number for one in refusal.value.series] == [3, 4]


def test_a_list_of_files_quotes_no_names_and_is_in_their_order(read):
    files = channel_files(["Quixote arterial.nii", "Quixote venous.nii"])
    with pytest.raises(SeveralSeries, match=r'"NIfTI file, 5 x 4, int16" .* as #2') as refusal:
        read(files)
    assert "Quixote" not in f"{refusal.value} {refusal.value.series}"
    rules = [*(one.choose for one in refusal.value.series), "venous"]
    assert [read(files, series=rule).volume.voxels.min() for rule in rules] == [0, 1, 1]
