"""Masks as annotation tools and scripts save them give the labels that were drawn."""

import json

import highdicom
import nrrd
import numpy as np
import pytest
from pydicom import dcmread
from pydicom.sr.codedict import codes
from scipy import ndimage
from skimage.measure import find_contours

from model.errors import Refused
from model.labels import LabelScheme
from model.scans.labels import read_labels
from model.scans.read import read_scan
from model.scans.scan import Scan
from model.scans.volume import Volume
from tests import necks
from tests.model.report.dicom.reading import save_result
from tests.necks import NAMES, item, nifti

NECK = necks.neck(slices=16)
GRID = Volume(NECK.scan, NECK.affine)
PLAQUE_FIRST = np.uint8([0, 2, 1])[NECK.mask]
NUMBERED = LabelScheme.parse("vessel,plaque")


def assert_reads(path, expected=NECK.mask, names=NAMES, onto=GRID):
    assert np.array_equal(read_labels(path, onto, names).voxels, expected)


def changed(affine, rows=slice(3), columns=slice(4), to=0):
    affine = affine.copy()
    affine[rows, columns] = to
    return affine


@pytest.mark.parametrize(
    "affine",
    [
        lambda affine: np.diag([0.5, 0.5, 1, 1]),
        lambda affine: np.eye(4),
        lambda affine: changed(affine, columns=3),
        lambda affine: changed(affine, 0, 0, 0.5),
        lambda affine: changed(affine, 0, 3, affine[0, 3] + 1),
    ],
    ids=["origin and direction", "everything", "origin", "direction", "shifted"],
)
def test_a_mask_that_lost_its_geometry_is_refused(tmp_path, affine):
    neck = necks.neck(slices=16, origin=(2, 1, 1)).flipped(0)
    path = necks.itk(tmp_path / "mask.nii", neck.mask, affine(neck.affine))
    with pytest.raises(Refused, match="the scan's shape but another origin, direction or spacing"):
        read_labels(path, Volume(neck.scan, neck.affine))


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("seed", "slices"), [(0, 16), (1, 48), (2, 90)])
def test_a_bare_mask_that_covers_its_scan_is_judged_by_the_image(tmp_path, axis, seed, slices):
    neck = necks.neck(seed, slices, origin=(0, 0, 0))
    flipped = neck.flipped(axis)
    scan = Volume(flipped.scan, flipped.affine)
    assert_reads(necks.itk(tmp_path / "right.nii", neck.mask, neck.affine), flipped.mask, onto=scan)
    with pytest.raises(Refused, match="default origin and direction"):
        read_labels(necks.itk(tmp_path / "bare.nii", flipped.mask, neck.affine), scan)


def test_a_mask_with_reversed_axes_or_cropped_without_its_origin_is_refused(tmp_path):
    with pytest.raises(Refused, match="axes in another order"):
        read_labels(nifti(tmp_path / "a.nii", NECK.mask.T, NECK.affine), GRID)
    near_zero = necks.neck(slices=16, origin=(-3.2, -2.1, -0.4))
    cropped = nifti(tmp_path / "b.nii", NECK.mask[2:-2, 5:-5, 5:-5], np.diag([0.5, 0.5, 1, 1]))
    with pytest.raises(Refused, match="origin is exactly zero"):
        read_labels(cropped, Volume(near_zero.scan, near_zero.affine))


def test_a_header_with_lps_taken_for_ras_is_told_from_a_right_one_by_the_image(tmp_path):
    turned = NECK.flipped(0).flipped(1)
    assert_reads(nifti(tmp_path / "a.nii", turned.mask, turned.affine))
    with pytest.raises(Refused, match="LPS and RAS"):
        assert_reads(nifti(tmp_path / "b.nii", NECK.mask, turned.affine))


def test_nan_in_a_mask_is_background(tmp_path):
    assert_reads(nifti(tmp_path / "a.nii", np.where(NECK.mask, NECK.mask, np.nan), NECK.affine))


@pytest.mark.parametrize("order", [(2, 1, 0), (0, 2, 1)])
def test_a_transposed_mask_of_a_cube_is_told_by_the_image(tmp_path, order):
    neck = necks.neck(slices=64)
    mask, scan = neck.mask[..., 16:80], Scan((Volume(neck.scan[..., 16:80], neck.affine),))
    assert_reads(nifti(tmp_path / "a.nii", mask, neck.affine), mask, onto=scan)
    with pytest.raises(Refused, match="axes in another order"):
        read_labels(nifti(tmp_path / "b.nii", mask.transpose(order), neck.affine), scan)


def test_a_header_that_is_off_by_less_than_half_a_voxel_changes_nothing(tmp_path):
    assert_reads(nifti(tmp_path / "a.nii", NECK.mask, changed(NECK.affine, 2, 3, -210.4)))


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(65535), np.float32(255)])
def test_white_is_one_unless_it_is_a_label(tmp_path, white):
    path = nifti(tmp_path / "a.nii", (NECK.mask == 1) * white, NECK.affine)
    for names in (None, NAMES):
        assert_reads(path, NECK.mask == 1, names)
    assert_reads(path, (NECK.mask == 1) * white, {1: "vessel", int(white): "stent"})


@pytest.mark.parametrize("slope", [12 / 255, 2 / 255, 100 / 255])
def test_scaled_values_are_the_labels_that_they_stand_for(tmp_path, slope):
    assert_reads(
        nifti(tmp_path / "a.nii", np.uint8(np.rint(NECK.mask / slope)), NECK.affine, slope)
    )
    assert_reads(nifti(tmp_path / "b.nii", np.float32([0, 0.988, 2.024])[NECK.mask], NECK.affine))


@pytest.mark.parametrize(
    ("voxels", "cause"),
    [
        (np.uint8(ndimage.shift((NECK.mask == 1) * 255.0, (0, 0.3, 0.4), order=1)), "interpolated"),
        (np.uint8(ndimage.shift((NECK.mask == 1) * 255.0, (0, 0, 0.5), order=1)), "interpolated"),
        (np.uint8(ndimage.gaussian_filter((NECK.mask == 1) * 100.0, 1)), "interpolated"),
        (np.float32(ndimage.shift((NECK.mask == 1) * 1.0, (0, 0, 0.05), order=1)), "fractions"),
        (np.float32(NECK.mask / 255), "fractions"),
    ],
)
def test_values_between_labels_are_refused(tmp_path, voxels, cause):
    with pytest.raises(Refused, match=cause):
        read_labels(nifti(tmp_path / "a.nii", voxels, NECK.affine))


def test_labels_that_are_spread_over_a_byte_are_kept(tmp_path):
    spread = np.uint8([0, 127, 255])[NECK.mask]
    assert_reads(nifti(tmp_path / "a.nii", spread, NECK.affine), spread, None)


@pytest.mark.parametrize(
    ("mask", "names"),
    [
        (NECK.mask, {1: "Segment_1", 2: "Segment_2"}),
        (NECK.mask, {1: "Segment", 2: "Segment_1"}),
        (PLAQUE_FIRST, {1: "Segment_2", 2: "Segment_1"}),
        (PLAQUE_FIRST, {1: "plaque", 2: "Label 1"}),
    ],
)
def test_default_names_go_by_number_only_once_the_user_has_numbered_them(tmp_path, mask, names):
    path = necks.slicer(tmp_path / "a.seg.nrrd", mask, NECK.affine, names)
    assert_reads(path, names=NUMBERED)
    with pytest.raises(Refused, match="say which number is which with --labels"):
        read_labels(path, GRID, NAMES)


def test_a_default_name_never_joins_a_named_segment(tmp_path):
    path = necks.slicer(
        tmp_path / "a.seg.nrrd", NECK.mask, NECK.affine, {1: "vessel", 2: "Segment_1"}
    )
    with pytest.raises(Refused, match="'Segment_1' has no name"):
        read_labels(path, GRID, NUMBERED)


def test_mitk_s_names_decide_in_its_new_and_its_old_form(tmp_path):
    names = {1: "Plaque", 2: "Vessel"}
    assert_reads(necks.mitk(tmp_path / "new.nrrd", PLAQUE_FIRST, NECK.affine, names))
    fields = {
        f"org.mitk.label_000_{value:05}": '<?xml version="1.0"?>\n<Label>'
        f'<property key="name"><string value="{name}"/></property>\n'
        f'<property key="value"><unsigned value="{value}"/></property></Label>'
        for value, name in ({0: "Exterior"} | names).items()
    }
    assert_reads(necks.itk(tmp_path / "old.nrrd", PLAQUE_FIRST, NECK.affine, fields))


def test_mitk_s_groups_are_layers(tmp_path):
    groups = [{"labels": [{"name": name, "value": 3}]} for name in ("plaque", "vessel")]
    header = {
        "space": "left-posterior-superior",
        "space directions": [[np.nan] * 3, *NECK.affine[:3, :3]],
        "space origin": NECK.affine[:3, 3],
        "org.mitk.multilabel.segmentation.labelgroups": json.dumps([*groups, {"labels": None}]),
    }
    layers = np.uint8([(NECK.mask == 2).T, (NECK.mask > 0).T]) * 3
    nrrd.write(str(tmp_path / "a.nrrd"), layers, header)
    assert_reads(tmp_path / "a.nrrd")


@pytest.mark.parametrize("pattern", ["{}.nii", "p1_{}_mask.nii.gz", "{}_p1.nrrd", "p1_left_{}.mha"])
def test_a_folder_with_a_file_for_each_structure(tmp_path, pattern):
    folder = tmp_path / "p1"
    necks.itk(folder / pattern.format("plaque"), np.uint8(NECK.mask == 2) * 255, NECK.affine)
    assert_reads(folder, (NECK.mask == 2) * 2)
    necks.itk(folder / pattern.format("Vessel"), np.uint8(NECK.mask > 0), NECK.affine)
    assert_reads(folder)
    assert_reads(folder, PLAQUE_FIRST, {1: "plaque", 2: "vessel"})


def test_an_enclosed_structure_stays_and_a_further_one_must_be_left_out(tmp_path):
    shapes = {"cyst": NECK.mask == 2, "kidney": NECK.mask > 0, "body": NECK.scan > -500}
    files = {
        name: nifti(tmp_path / f"{name}.nii", np.uint8(inside), NECK.affine)
        for name, inside in shapes.items()
    }
    with pytest.raises(Refused, match="adding 0=body to --labels"):
        read_labels(files, GRID, LabelScheme.parse("cyst,kidney"))
    assert_reads(files, PLAQUE_FIRST, LabelScheme.parse("cyst,kidney,0=body"))
    files["cyst"] = nifti(tmp_path / "both.nii", NECK.mask, NECK.affine)
    with pytest.raises(Refused, match="holds 2 labels"):
        read_labels(files, GRID, LabelScheme.parse("cyst,kidney,0=body"))


@pytest.fixture
def slices(tmp_path):
    return necks.series(tmp_path / "study", NECK.scan, NECK.affine)


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_dicom_segmentation_of_each_kind(tmp_path, slices, kind):
    mask, tissue = PLAQUE_FIRST.copy(), codes.SCT.Tissue
    mask[[0, 1, 9, 11, 12]] = 0  # its empty frames are left out
    segments = [
        highdicom.seg.SegmentDescription(number, name, tissue, tissue, "MANUAL")
        for number, name in {1: "Plaque", 2: "Vessel"}.items()
    ]
    highdicom.seg.Segmentation(
        slices, mask, kind, segments, necks.uid(1), 1, necks.uid(2), 1, "a", "b", "1", "1"
    ).save_as(tmp_path / "seg.dcm")
    flipped = NECK.flipped(2)
    expected = np.uint8([0, 2, 1])[mask]
    assert_reads(tmp_path / "seg.dcm", expected)
    assert_reads(tmp_path / "seg.dcm", expected[::-1], onto=Volume(flipped.scan, flipped.affine))
    assert np.array_equal(read_labels(tmp_path / "seg.dcm").voxels, mask[2:])


@pytest.mark.parametrize(
    "position",
    [lambda z: (0, 0, z), lambda z: (0, z / 2, z), lambda z: (0, 0, z + 2 * max(z - 8, 0))],
    ids=["even", "tilted", "uneven"],
)
def test_our_own_segmentation_reads_back(tmp_path, position):
    each = lambda z: {"ImagePositionPatient": list(position(z))}  # noqa: E731
    necks.series(tmp_path / "study", NECK.scan, NECK.affine, each=each)
    scan = read_scan([tmp_path / "study"])
    drawn = np.uint8(scan.volume.voxels > 220)
    export = save_result(tmp_path / "result", tmp_path / "study", NAMES, lambda _: drawn)
    labels = read_labels(export("dicom_seg"), scan, NAMES).voxels
    assert np.mean(labels[drawn > 0]) > 0.99
    assert labels.sum() == pytest.approx(drawn.sum(), rel=0.01)


def test_a_dicom_mask_of_another_patient_is_refused(tmp_path, slices):
    necks.series(tmp_path / "other", NECK.scan, NECK.affine, patient="T002")
    for mask in (
        necks.dicom_seg(tmp_path / "seg.dcm", slices, NECK.mask, NAMES),
        necks.rtstruct(tmp_path / "rs.dcm", slices, NECK.discs),
    ):
        with pytest.raises(Refused, match="another patient"):
            read_labels(mask, read_scan([tmp_path / "other"]), NAMES)


def test_contours_are_filled_where_the_centres_of_voxels_lie_in_them(tmp_path, slices):
    path = necks.rtstruct(tmp_path / "rs.dcm", slices, NECK.discs)
    labels = read_labels(path, GRID, NAMES).voxels
    assert np.sum(labels != NECK.mask) < 0.02 * np.count_nonzero(NECK.mask)
    turned = Volume(NECK.scan.transpose(2, 0, 1), NECK.affine[:, [1, 2, 0, 3]])
    assert_reads(path, labels.transpose(2, 0, 1), onto=turned)
    thinner = NECK.affine @ [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0.5, -0.25], [0, 0, 0, 1]]
    assert_reads(path, labels.repeat(2, axis=0), onto=Volume(NECK.scan.repeat(2, axis=0), thinner))
    with pytest.raises(Refused, match="needs its scan"):
        read_labels(path)


def test_contours_on_uneven_slices_need_those_slices(tmp_path):
    def each(z):
        return {"ImagePositionPatient": [*NECK.affine[:2, 3], z + 2 * max(z - 8, 0)]}

    slices = necks.series(tmp_path / "study", NECK.scan, NECK.affine, each=each)
    path, scan = (
        necks.rtstruct(tmp_path / "rs.dcm", slices, NECK.discs),
        read_scan([tmp_path / "study"]),
    )
    areas = np.sum(read_labels(path, scan, NAMES).voxels == 1, axis=(1, 2))
    assert areas.tolist() == pytest.approx([np.sum(NECK.mask[0])] * 30, rel=0.02)
    with pytest.raises(Refused, match="unevenly spaced"):
        read_labels(path, scan.volume, NAMES)


def test_holes_gaps_and_the_outline_of_the_body_in_a_structure_set(tmp_path, slices):
    wall = ndimage.binary_dilation(NECK.mask == 1, np.ones((1, 5, 5))) & (NECK.mask != 1)
    wall[5:8] = False
    structures = dcmread(necks.rtstruct(tmp_path / "rs.dcm", slices, NECK.discs))
    structures.ROIContourSequence[0].ContourSequence = [
        item(
            ContourGeometricType="CLOSED_PLANAR",
            ContourData=[
                mm for y, x in outline for mm in (NECK.affine @ (x, y, z, 1))[:3].tolist()
            ],
        )
        for z, plane in enumerate(wall)
        for outline in find_contours(plane, 0.5)
    ]
    structures.StructureSetROISequence[1].ROIName = "Skin"
    structures.RTROIObservationsSequence = [
        item(ReferencedROINumber=8, RTROIInterpretedType="EXTERNAL")
    ]
    structures.save_as(tmp_path / "rs.dcm")
    assert_reads(tmp_path / "rs.dcm", wall)
