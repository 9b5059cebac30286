"""A CT model refuses what is not plain Hounsfield units, and takes all that is."""

import nibabel
import numpy as np
import pytest
from scipy.ndimage import maximum_filter1d

from model.card import Channel
from model.errors import Refused
from model.inference.recipe import CtNormalisation
from model.scans.read import read_scan
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.suitability import check_not_a_mask, check_values
from tests import necks
from tests.model.tiny import tiny_card

NECK = necks.neck(slices=32)
DERIVED = ["DERIVED", "SECONDARY", "AXIAL"]
NOT_HU = {
    "offset": (lambda hu: hu + 1024, "plus an offset"),
    "padded offset": (lambda hu: np.where(hu < -1010, -2000, hu + 1024), "plus an offset"),
    "offset removed twice": (lambda hu: hu - 1024, "no soft tissue"),
    "unsigned": (lambda hu: hu + 32768, "no soft tissue"),
    "8 bits": (lambda hu: np.interp(hu, [-160, 240], [0, 255]).astype("u1"), "8-bit window"),
    "window": (lambda hu: hu.clip(-160, 240), "clipped to a window"),
    "ceiling at the lumen": (lambda hu: hu.clip(-1000, 400), "clipped to a window"),
    "no negatives": (lambda hu: hu.clip(0), "clipped to a window"),
    "standardised": (lambda hu: (hu - hu.mean()) / hu.std(), "rescaled"),
    "axial slabs": (lambda hu: maximum_filter1d(hu, 10, axis=0), "MIP slabs"),
    "coronal slabs": (lambda hu: maximum_filter1d(hu, 4, axis=1), "MIP slabs"),
}
HU = {
    "plain": lambda hu: hu,
    "padded": lambda hu: np.where(hu < -1010, -3024, hu),
    "clipped at air and bone": lambda hu: hu.clip(-1000, 1000),
    "slices repeated": lambda hu: hu.repeat(2, axis=0),
    "cropped": lambda hu: hu[tuple(slice(size // 4, -size // 4) for size in hu.shape)],
}


def check(voxels, card=None):
    check_values(Scan((Volume(voxels, np.eye(4)),)), card or tiny_card())


def check_all_forms(hu):
    for change in HU.values():
        check(change(hu))
    for change, cause in NOT_HU.values():
        with pytest.raises(Refused, match=cause):
            check(change(hu))


def test_each_kind_of_other_values_is_named():
    check_all_forms(NECK.scan.astype(np.int32))


def test_real_scans_are_judged_alike(shared):
    paths = list((shared / "data/scans").glob("*.nii.gz"))
    assert paths
    for path in paths:
        check_all_forms(np.asarray(nibabel.load(path).dataobj, np.int32).T)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"ImageType": [*DERIVED, "MIP"]}, "projection"),
        ({"ImageType": [*DERIVED, "CT_SOM5 MIP"]}, "projection"),
        ({"ImageType": DERIVED, "SeriesDescription": "Cor_MIP10"}, "projection"),
        ({"ImageType": [*DERIVED, "MAT_SPECIFIC"]}, "iodine map"),
        ({"ImageType": DERIVED, "SeriesDescription": "Iodine no Water"}, "iodine map"),
        ({"RescaleType": "100ug/cm3"}, "in 100ug/cm3"),
        ({"ImageType": [*DERIVED, "MPR"], "RescaleType": "US"}, None),
        ({"ImageType": [*DERIVED, "VMI"], "RescaleType": "HU"}, None),
        ({"SeriesDescription": "Thins for MIP, 350 iodine"}, None),
    ],
)
def test_a_header_that_says_what_the_series_is_is_believed(tmp_path, tags, cause):
    necks.series(tmp_path, NECK.scan[:4], NECK.affine, **tags)
    scan = read_scan([tmp_path])
    if cause:
        with pytest.raises(Refused, match=cause):
            check_values(scan, tiny_card())
    else:
        check_values(scan, tiny_card())


def test_a_model_that_learnt_from_other_values_takes_them():
    said = (Channel(name="ct", modality="CT", hounsfield=False),)
    check(NECK.scan + 1024, tiny_card().model_copy(update={"channels": said}))
    for scheme, form in [((1300, 150, 900, 1900), "offset"), ((200, 50, -20, 300), "8 bits")]:
        stored = tiny_card(recipe={"normalisation": (CtNormalisation(*scheme),)})
        check(NOT_HU[form][0](NECK.scan), stored)


def test_a_drawing_without_noise_is_taken_but_its_mask_is_not():
    drawing = Scan((Volume(np.choose(NECK.mask, [40, 380, 85]), np.eye(4)),))
    check_values(drawing, tiny_card())
    check_not_a_mask(drawing)
    for mask in (NECK.mask, (NECK.mask > 0) * 255):
        with pytest.raises(Refused, match="a mask and not a scan"):
            check_not_a_mask(Scan((Volume(mask, np.eye(4)),)))
