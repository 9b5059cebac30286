"""Every reference input, through `inspect`, `segment` and POST /segment."""

import json
import re

import nibabel
import numpy as np
import pytest

from tests.app.cli.running import refusal, run, succeed, table
from tests.app.service import running_service
from tests.model.tiny import tiny_model


@pytest.fixture(scope="module")
def cases(shared):
    """What is expected of each file."""
    found = {}
    for index in (shared / "inputs/expected.json", shared / "inputs/public/expected.json"):
        for case in json.loads(index.read_text())["cases"].values():
            found[index.parent / case["file"]] = case
    assert len(found) >= 39
    return found


@pytest.fixture
def model(tmp_path):
    coarse = {"spacing_mm": (5.0, 5.0, 5.0)}
    return tiny_model(tmp_path / "models/box", labels={1: "box"}, modality="unknown", recipe=coarse)


def assert_names_the_cause(message, case):
    for pattern in case["message_must_match"]:
        assert re.search(pattern, message, re.IGNORECASE), (case["file"], message)


def lps_affine_mm(image):
    unit_mm = {"meter": 1000, "micron": 0.001}.get(image.header.get_xyzt_units()[0], 1)
    return np.diag([-unit_mm, -unit_mm, unit_mm, 1]) @ image.affine


def test_inspect_reads_each_right_or_names_the_cause(cases, tmp_path):
    saved = tmp_path / "saved.nii"
    for path, case in cases.items():
        if case["expect"] == "refuse":
            assert_names_the_cause(refusal("inspect", path), case)
            continue
        described = json.loads(succeed("inspect", path, "--save", saved, "--overwrite"))
        image = nibabel.load(saved)
        values, affine = np.asarray(image.dataobj), lps_affine_mm(image)
        assert list(image.shape) == described["shape_xyz"]
        for probe in case["probes"]:
            index = np.rint(np.linalg.solve(affine, [*probe["lps_mm"], 1])[:3]).astype(int)
            low, high = probe["hu_range"]
            assert low <= values[tuple(index)] <= high, path
        for marker in case["markers"]:
            places = nibabel.affines.apply_affine(affine, np.argwhere(values > marker["above_hu"]))
            centre = marker["centroid_lps_mm"]
            near = places[np.linalg.norm(places - centre, axis=1) <= marker["within_mm"]]
            assert np.linalg.norm(near.mean(0) - centre) <= case["tolerance"]["centroid_mm"], path


def test_segment_gives_each_a_mask_on_its_grid_or_a_row_with_the_cause(cases, model, tmp_path):
    out = tmp_path / "out"
    assert run("segment", *cases, "--model", model, "--out", out).status == 2

    rows = {row["path"]: row for row in table(out).values()}
    for path, case in cases.items():
        row = rows[str(path)]
        if case["expect"] == "refuse":
            assert_names_the_cause(row["error"], case)
            continue
        assert row["status"] == "succeeded", row
        mask = nibabel.load(out / row["folder"] / "mask.nii.gz")
        voxel_ml = abs(np.linalg.det(lps_affine_mm(mask))) / 1000
        counted_ml = np.count_nonzero(mask.dataobj) * voxel_ml
        assert float(row["box_ml"]) == pytest.approx(counted_ml, rel=1e-4)
        if grid := case.get("mask"):
            assert list(mask.shape) == grid["shape"]
            assert np.allclose(mask.affine, grid["affine"], atol=grid["affine_tolerance"])
            assert mask.header.get_xyzt_units()[0] == grid["unit"]


def test_the_service_reads_each_as_inspect_does_or_names_the_cause(cases, model, tmp_path):
    with running_service(tmp_path) as service:
        for path, case in cases.items():
            job = service.segment(path, model=model.name)
            if case["expect"] == "refuse":
                assert_names_the_cause(job["error"]["message"], case)
                continue
            assert job["status"] == "succeeded", (path, job["error"])
            assert job["result"]["scan"] == json.loads(succeed("inspect", path)), path
            (tmp_path / "mask.nii.gz").write_bytes(service.client.get(job["links"]["mask"]).content)
            mask, scan = nibabel.load(tmp_path / "mask.nii.gz"), job["result"]["scan"]
            assert list(mask.shape) == scan["shape_xyz"]
            assert np.allclose(lps_affine_mm(mask), scan["affine_lps_mm"], atol=1e-3), path
