"""The rules for DICOM that a random export does not reach."""

import re
import subprocess
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.datadict import tag_for_keyword

from model.errors import Refused
from model.scans.dicom import file
from model.scans.itk import from_image
from model.scans.read import read_scan
from tests.scans.exports.dicom import COMPRESSED, Series, datasets, encode, series_files
from tests.scans.exports.packing import as_folder

SERIES = Series()


def test_a_real_series_is_read_as_simpleitk_reads_it(shared):
    folder = shared / "data/scans/abdomen_ct_dicom"
    theirs = from_image(sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))
    ours = read_scan([folder]).volume
    assert np.array_equal(ours.voxels, theirs.voxels)
    assert np.allclose(ours.affine, theirs.affine, atol=1e-4)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(
    "command",
    ["dcmcjpeg +e1", "dcmcjpeg +el +sv 6", "dcmcjpls", "dcmcrle", "dcmconv +td", "dcmconv +tb"],
)
def test_what_dcmtk_compresses_is_read_exactly(tool, tmp_path, command, signed):
    series = replace(SERIES, gaps_mm=(2, 2), shape=(11, 13), bits=12, signed=signed)
    hu = np.random.default_rng(0).integers(-1024, 2000, series.hu.shape)
    as_folder(series_files(series, hu), tmp_path)
    program, *options = command.split()
    for path in sorted(tmp_path.glob("S3/*")):
        subprocess.run([tool(program), *options, path, path], check=True)
    assert np.array_equal(read_scan([tmp_path]).volume.voxels, hu)


@pytest.mark.parametrize(
    "gaps_mm",
    [(1, 1, 2, 1, 1), (3, 1, 1, 1), (1, 1, 1, 2, 2), (1, 1, 2, 3, 1, 1), (1, 1, 9, 1, 3, 3, 3)],
)
@pytest.mark.parametrize("enhanced", [False, True])
def test_missing_slices_are_refused(read, gaps_mm, enhanced):
    with pytest.raises(Refused, match="Slices are missing"):
        read(series_files(replace(SERIES, gaps_mm=gaps_mm, drift=(0, 0.2), enhanced=enhanced)))


def test_every_element_that_the_reader_names_is_one_that_it_parses():
    source = "".join(path.read_text() for path in Path(file.__file__).parent.glob("*.py"))
    named = set(filter(tag_for_keyword, re.findall(r'"(\w+)"', source)))
    nested = {name for name in named if re.fullmatch("(Plane|Pixel).*Sequence", name)}
    nested |= {"FrameContentSequence", "FrameAcquisitionNumber", "FrameAcquisitionDateTime"}
    nested |= {"TemporalPositionIndex"}
    meta = {"MediaStorageSOPClassUID", "TransferSyntaxUID"}
    assert named - nested - meta == set(file.KEYWORDS)


@pytest.mark.parametrize("enhanced", [False, True])
def test_source_slices_keep_their_whole_headers_in_the_order_of_the_volume(read, enhanced):
    slices = read(series_files(replace(SERIES, enhanced=enhanced))).dicom.slices
    expected = [(0, 5 - z) if enhanced else (z, 0) for z in range(6)]
    found = [(image.header.SOPInstanceUID, image.frame) for image in slices]
    assert found == [(f"2.25.3.{index}", frame) for index, frame in expected]


def test_rounded_positions_are_not_resampled(read):
    scan = read(series_files(replace(SERIES, gaps_mm=(0.6, 0.7, 0.6, 0.6) * 2)))
    assert scan.warnings == ()
    assert scan.volume.spacing_zyx_mm[0] == pytest.approx(0.625)


def test_uneven_slices_are_resampled_no_finer_than_half_a_millimetre(read):
    scan = read(series_files(replace(SERIES, gaps_mm=(2, 2, 2, 0.1, 3, 3, 3))))
    assert scan.volume.spacing_zyx_mm[0] == pytest.approx(15.1 / 30)


def test_two_phases_that_nothing_tells_apart_are_refused(read):
    later = {f"later/{name}": data for name, data in series_files(SERIES, SERIES.hu + 1).items()}
    with pytest.raises(Refused, match="phases"):
        read(series_files(SERIES) | later)


def test_a_reference_image_inside_the_series_is_skipped(read):
    coronal = replace(SERIES, orientation=(1, 0, 0, 0, 0, -1))
    scan = read(series_files(SERIES) | {"reference": series_files(coronal)["S3/I0"]})
    assert np.array_equal(scan.volume.voxels, SERIES.hu)
    assert scan.warnings == ("Skipped 1 single slice(s) outside any 3D series.",)


def test_an_invalid_last_slice_is_refused_rather_than_skipped(read):
    with pytest.raises(Refused, match="invalid"):
        read(series_files(SERIES) | {"S3/I5": series_files(SERIES, RescaleSlope=0)["S3/I5"]})


def test_a_lone_slice_is_refused(read):
    with pytest.raises(Refused, match="single slice"):
        read({"slice.dcm": series_files(SERIES)["S3/I0"]})


def test_a_series_uid_scrambled_file_by_file_is_still_one_series(read):
    images = datasets(SERIES)
    for index, image in enumerate(images):
        image.SeriesInstanceUID = f"2.25.{index}"
    scan = read({str(index): encode(image) for index, image in enumerate(images)})
    assert np.array_equal(scan.volume.voxels, SERIES.hu)


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, *COMPRESSED])
@pytest.mark.parametrize("kept", [0.3, 0.6, 0.95])
def test_a_cut_last_slice_is_refused_rather_than_skipped(read, syntax, kept):
    files = series_files(replace(SERIES, syntax=syntax))
    files["S3/I5"] = files["S3/I5"][: int(kept * len(files["S3/I5"]))]
    with pytest.raises(Refused, match="truncated"):
        read(files)


@pytest.mark.parametrize("syntax", [uid.JPEGLosslessSV1, uid.JPEGLSLossless])
def test_a_jpeg_stream_without_its_end_never_reaches_the_decoder(read, syntax):
    files = series_files(replace(SERIES, syntax=syntax))
    files["S3/I2"] = files["S3/I2"].replace(b"\xff\xd9", b"\x12\x34")
    with pytest.raises(Refused, match="truncated"):
        read(files)


def padded(series, hu, value, limit=None):
    images = datasets(series, hu)
    for image in images:
        image.add_new("PixelPaddingValue", "SS" if value < 0 else "US", value)
        if limit is not None:
            image.add_new("PixelPaddingRangeLimit", "SS", limit)
    return {str(index): encode(image) for index, image in enumerate(images)}


@pytest.mark.parametrize(
    ("traits", "hu", "value", "limit"),
    [
        ({"bits": 12}, -2000, -2000, None),
        ({"syntax": uid.JPEG2000Lossless}, -2000, 63536, None),
        ({"signed": False}, 65535 - 1024, 65535, None),
        ({"enhanced": True, "drift": (0, 0.3)}, -2500, -3000, -2000),
    ],
)
def test_padding_becomes_air(read, traits, hu, value, limit):
    series = replace(SERIES, **traits)
    with_padding, with_air = series.hu, series.hu
    with_padding[:, :2], with_air[:, :2] = hu, -1000
    voxels = read(padded(series, with_padding, value, limit)).volume.voxels
    assert voxels.dtype == np.int16
    assert np.array_equal(voxels, read(series_files(series, with_air)).volume.voxels)


def test_padding_of_zero_leaves_water_inside_the_patient(read):
    hu = SERIES.hu + 500
    hu[:, 0], hu[:, 5, 5] = 0, 0
    voxels = read(padded(SERIES, hu, 0)).volume.voxels
    assert (voxels[:, 0] == -1000).all()
    assert np.array_equal(voxels[:, 1:], hu[:, 1:])


def test_monochrome1_leaves_hounsfield_units_as_they_are(read):
    scan = read(series_files(SERIES, PhotometricInterpretation="MONOCHROME1"))
    assert np.array_equal(scan.volume.voxels, SERIES.hu)


def test_values_past_int16_are_kept(read):
    values = SERIES.hu
    values[4] += 40_000
    scan = read(series_files(replace(SERIES, signed=False), values, Modality="MR"))
    assert np.array_equal(scan.volume.voxels, values)


def test_a_tilted_mr_is_filled_with_zero_and_not_with_air(read):
    series = replace(SERIES, drift=(0, 0.4))
    scan = read(series_files(series, series.hu + 500, Modality="MR"))
    assert scan.volume.voxels.min() == 0


def test_decimal_commas_are_read(read):
    files = {n: data.replace(b"0.800000", b"0,800000") for n, data in series_files(SERIES).items()}
    assert read(files).volume.spacing_zyx_mm == pytest.approx((2, 0.8, 1.1))


def test_a_tilted_series_is_not_held_beside_its_resampled_copy(tmp_path):
    series = replace(SERIES, shape=(256, 256), gaps_mm=(1,) * 149, drift=(0, 0.2))
    as_folder(series_files(series, np.zeros((150, 256, 256), np.int16)), tmp_path)
    tracemalloc.start()
    try:
        voxels = read_scan([tmp_path]).volume.voxels
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1.6 * voxels.nbytes
