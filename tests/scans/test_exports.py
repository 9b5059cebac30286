"""One anatomy, exported with any combination of traits, is read as that anatomy."""

import numpy as np
import pytest

from model.scans.dicom.slice_geometry import onto_source_slices
from model.scans.read import read_scan
from model.scans.volume import Volume
from tests.scans.exports.anatomy import assert_is_the_anatomy, random_volume, voxel_centres
from tests.scans.exports.dicom import random_series, series_files
from tests.scans.exports.packing import deliver, junk
from tests.scans.exports.volumes import volume_files


@pytest.mark.parametrize("seed", range(120))
def test_a_volume_file_keeps_its_voxels_and_their_places(seed, tmp_path):
    rng = np.random.default_rng(seed)
    volume = random_volume(rng)
    scan = read_scan(deliver(rng, volume_files(rng, volume) | junk(rng), tmp_path))
    assert np.array_equal(scan.volume.voxels, volume.voxels)
    assert scan.volume.voxels.dtype in (np.int16, np.float32)
    assert_is_the_anatomy(scan.volume)


@pytest.mark.parametrize("seed", range(150))
def test_a_dicom_series_has_the_right_value_at_every_place(seed, tmp_path):
    rng = np.random.default_rng(seed)
    series = random_series(rng)
    files = series_files(series)
    if rng.random() < 0.3:
        files["copy"] = files["S3/I0"]
    scan = read_scan(deliver(rng, files | junk(rng), tmp_path))

    regular = len(set(series.gaps_mm)) == 1 and not any(series.drift)
    assert scan.dicom.resampled == (not regular)
    assert any("resampled" in warning for warning in scan.warnings) == (not regular)
    assert any("duplicate" in warning for warning in scan.warnings) == ("copy" in files)
    assert scan.volume.voxels.dtype == (np.float32 if series.varying_rescale else np.int16)
    if regular:
        assert np.array_equal(scan.volume.voxels, series.hu)
    assert_is_the_anatomy(scan.volume, ... if regular else well_inside(series, scan.volume))

    # Each source pixel gets the voxel nearest to it, so that its number leads back to its place.
    numbers = np.arange(scan.volume.voxels.size).reshape(scan.volume.voxels.shape)
    nearest = onto_source_slices(Volume(numbers, scan.volume.affine), scan.dicom)
    centres = voxel_centres(numbers.shape, scan.volume.affine).reshape(-1, 3)
    assert nearest.shape == series.hu.shape
    errors_mm = np.abs((centres[nearest[:, 0, 0]] - series.positions_mm) @ series.axes.T)
    assert (errors_mm <= np.array(scan.volume.spacing_zyx_mm[::-1]) / 2 + 1e-3).all()


def well_inside(series, volume):
    """The voxels that lie within the slices on either side of them."""
    local = (voxel_centres(volume.voxels.shape, volume.affine) - series.origin_mm) @ series.axes.T
    in_slice = local[..., :2] - local[..., 2:] * series.drift
    margin = np.abs(series.drift) * max(series.gaps_mm) - 1e-3
    extent = np.multiply(np.subtract(series.shape, 1), series.spacing_mm)[::-1]
    inside = ((in_slice >= margin) & (in_slice <= extent - margin)).all(axis=-1)
    assert inside.sum() > 0.3 * series.hu.size
    assert local[..., 2].max() == pytest.approx(sum(series.gaps_mm), abs=1e-3)
    return inside
