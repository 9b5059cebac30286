"""One series that holds several passes, phases or echoes is never stacked into one volume."""

from dataclasses import replace

import numpy as np
import pytest

from model.errors import Refused
from model.scans.read import read_scan
from model.scans.series import SeveralSeries
from tests import necks
from tests.scans.exports.dicom import Series, datasets, encode, item

SLICES = 12


def write(folder, passes, **shared):
    """Each pass is (its first height, its value, its tags), with a slice every millimetre."""
    for index, (start_mm, value, tags, *count) in enumerate(passes):
        affine = np.eye(4)
        affine[2, 3] = start_mm
        pixels = np.full((*(count or [SLICES]), 2, 2), value)
        each = tags if callable(tags) else lambda _, tags=tags: tags
        necks.series(folder, pixels, affine, first=100 * index + 1, each=each, **shared)
    return [folder]


def offered(sources):
    """The values and the number of slices in each scan that the refusal offers."""
    with pytest.raises(SeveralSeries, match="acquisition 2 of") as refusal:
        read_scan(sources)
    scans = [read_scan(sources, series=one.choose).volume for one in refusal.value.series]
    return [(*np.unique(scan.voxels), len(scan.voxels)) for scan in scans]


@pytest.mark.parametrize("start_mm", [0, 0.5, 0.3, -0.5, 6, 6.5, 11])
@pytest.mark.parametrize(
    "marks",
    [
        [{"AcquisitionNumber": 9}, {"AcquisitionNumber": 10}],
        [{"AcquisitionTime": "101500"}, {"AcquisitionTime": "101530"}],
        [lambda z, at=at: {"AcquisitionTime": f"1015{at + z:02}"} for at in (0, 30)],
        [lambda z, at=at: {"AcquisitionNumber": at + z // 4} for at in (1, 4)],
        [{}, {}],
    ],
    ids=["numbers", "times", "a time for each slice", "steps", "only their order"],
)
def test_passes_that_overlap_are_offered_apart(tmp_path, marks, start_mm):
    sources = write(tmp_path, [(0, 400, marks[0]), (start_mm, 160, marks[1])])
    assert offered(sources) == [(400, SLICES), (160, SLICES)]


def test_echoes_that_are_numbered_in_turns_are_offered_apart(tmp_path):
    marks = [lambda z, n=n: {"EchoNumbers": n, "InstanceNumber": 2 * z + n} for n in (1, 2)]
    sources = write(tmp_path, [(0, 1, marks[0]), (0, 2, marks[1])], Modality="MR")
    assert offered(sources) == [(1, SLICES), (2, SLICES)]


def test_phases_taken_at_each_table_position_are_joined_by_phase(tmp_path):
    steps = [(0, 1), (0, 2), (4, 1), (4, 2)]
    passes = [(z, value, {"AcquisitionNumber": n}, 4) for n, (z, value) in enumerate(steps)]
    assert offered(write(tmp_path, passes)) == [(1, 8), (2, 8)]


def test_a_longer_second_pass_lends_no_slices_to_the_first(tmp_path):
    steps = [(0, 1), (4, 1), (0, 2), (4, 2), (8, 2)]
    passes = [(z, value, {"AcquisitionNumber": n}, 4) for n, (z, value) in enumerate(steps)]
    assert offered(write(tmp_path, passes)) == [(1, 8), (2, 12)]


def test_the_time_points_of_a_multi_frame_file_are_offered_apart(tmp_path):
    series = replace(Series(), enhanced=True, gaps_mm=(2, 2, -4, 2, 2))
    (image,) = datasets(series, np.repeat([1, 2], 3)[:, None, None] * np.ones((10, 12), int))
    for frame, groups in enumerate(image.PerFrameFunctionalGroupsSequence):
        groups.FrameContentSequence = [item(TemporalPositionIndex=2 - frame // 3)]
    (tmp_path / "both.dcm").write_bytes(encode(image))
    assert offered([tmp_path]) == [(1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("passes", "shared"),
    [
        ([(0, 1, lambda z: {"AcquisitionNumber": z // 4})], {}),
        ([(0, 1, lambda z: {"AcquisitionNumber": (2, 0, 1)[z // 4]})], {"SliceThickness": 2}),
        ([(0, 1, lambda z: {"AcquisitionNumber": z})], {"SliceThickness": 2}),
        ([(0, 1, lambda z: {"AcquisitionNumber": 1 + (z == 5)})], {}),
        ([(0, 1, lambda z: {"AcquisitionNumber": z % 2})], {"Modality": "MR"}),
        ([(0, 1, {}), (0, 1, {})], {}),
        ([(0, 1, {}), *((5, n, {"AcquisitionNumber": 7}, 1) for n in range(2, 6))], {}),
    ],
    ids=["steps", "steps out of order", "slices", "a stray", "MR", "sent twice", "bolus tracking"],
)
def test_one_pass_stays_one_scan_however_it_is_numbered(tmp_path, passes, shared):
    voxels = read_scan(write(tmp_path, passes, **shared)).volume.voxels
    assert np.array_equal(voxels, np.ones((SLICES, 2, 2)))


def test_one_rule_picks_the_same_acquisition_in_every_study(tmp_path):
    sources = write(tmp_path, [(0, 400, {}), (0, 160, {"AcquisitionNumber": 2})])
    scan = read_scan(sources, series="acquisition 2")
    assert (scan.volume.voxels.max(), scan.dicom.description) == (160, "Neck [acquisition 2 of 2]")


def test_a_siemens_mosaic_is_refused_as_one(tmp_path):
    neck = necks.neck(slices=9)
    necks.mosaic(tmp_path, neck.scan, neck.affine)
    with pytest.raises(Refused, match="mosaic"):
        read_scan([tmp_path])
