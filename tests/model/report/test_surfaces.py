"""The `stl` and `centreline` exports, read as their formats say."""

import json
from zipfile import ZipFile

import numpy as np
import pytest

from model import Refused
from model.scans.write import write_nifti
from tests.model.report.carotid.shapes import draw, left_carotid, mirrored, tube
from tests.model.report.carotid.test_sides import stored_as
from tests.model.report.dicom.reading import save_result

TRUNK, EXTERNAL = left_carotid()
STENOSED = TRUNK.narrowed(14, 1.2)
VERTEBRAL = tube((5, 18, -30, 3), (5, 18, 50, 3))
LABELS = {1: "vessel", 2: "plaque"}


def exporter(folder, mask, scan):
    write_nifti(scan, folder / "scan.nii")
    return save_result(folder / "r", folder / "scan.nii", LABELS, lambda _: mask.voxels, True)


@pytest.fixture(scope="module", params=[(0, 0, 0), (0, 1, 0)], ids=["right-handed", "left-handed"])
def export(request, tmp_path_factory):
    tubes = [TRUNK.sleeve(6, 22, 0.5), STENOSED, EXTERNAL, VERTEBRAL, *mirrored([TRUNK, EXTERNAL])]
    volumes = draw(tubes, box=((-35, -15, -30), (35, 22, 50)))  # the scan's ends cut the vessels
    stored = (stored_as(volume, (0, 1, 2), request.param) for volume in volumes)
    return exporter(tmp_path_factory.mktemp("export"), *stored)


def triangles(stl):
    count = int.from_bytes(stl[80:84], "little")
    assert len(stl) == 84 + 50 * count
    rows = np.frombuffer(stl, np.uint8, offset=84).reshape(count, 50)
    return rows[:, 12:48].copy().view("<f4").reshape(count, 3, 3).astype(float)


def test_each_surface_is_closed_and_encloses_its_reported_volume(export):
    archive = ZipFile(export("stl"))
    carotid = json.loads(export("stl").with_name("report.json").read_text())["carotid"]
    parts = [("right", "lumen"), ("left", "lumen"), ("left", "plaque")]
    assert archive.namelist() == [f"synthetic_{side}_{tissue}.stl" for side, tissue in parts]
    for (side, tissue), name in zip(parts, archive.namelist(), strict=True):
        assert archive.read(name).startswith(b"SPACE=LPS SYNTHETIC")
        corners = triangles(archive.read(name))
        faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
        edges = [tuple(edge) for edge in faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()]
        assert len(set(edges)) == len(edges)
        assert set(edges) == {edge[::-1] for edge in edges}
        enclosed_ml = np.linalg.det(corners).sum() / 6000  # negative if it is inside out
        assert enclosed_ml == pytest.approx(carotid[side][f"{tissue}_volume_ml"], rel=0.03)
        assert ((corners[..., 0] > 15) if side == "left" else (corners[..., 0] < -15)).all()
        if tissue == "lumen":  # one piece with no tunnel, so the stenosis is still open
            assert faces.max() + 1 - len(edges) / 2 + len(faces) == 2


def test_the_centreline_lies_in_the_vessel_and_carries_its_diameters(export):
    right, left = json.loads(export("centreline").read_text())["markups"]
    assert (right["name"], left["name"]) == ("right carotid", "left carotid")
    assert (left["type"], left["coordinateSystem"]) == ("Curve", "LPS")
    assert "SYNTHETIC" in left["description"]
    points = np.array([point["position"] for point in left["controlPoints"]])
    values = {each["name"]: np.array(each["controlPointValues"]) for each in left["measurements"]}
    apart = np.linalg.norm(points[:, None] - STENOSED.points, axis=2)
    clear = abs(values["Distance"]) > 8
    assert apart.min(axis=1)[clear].max() < 0.5
    true_mm = STENOSED.diameters[apart.argmin(axis=1)]
    assert values["Diameter"][clear] == pytest.approx(true_mm[clear], abs=0.35)


def test_a_mask_without_a_carotid_has_neither(tmp_path):
    mask, scan = draw([VERTEBRAL])
    mask.voxels[:] = 0
    with pytest.raises(Refused, match="holds none"):
        exporter(tmp_path, mask, scan)("stl")
