"""From reviewed results, in a folder or on a service, to scores and to a dataset."""

import json

import numpy as np
import pytest

from model.scans.labels import read_labels
from model.scans.read import read_scan
from model.scans.volume import Volume
from model.train.dataset.load import load_dataset
from model.train.options import Options
from tests import necks
from tests.app.cli.running import refusal, succeed, table
from tests.app.cohort.files import nifti, series, voxels
from tests.app.cohort.test_driver import edit, mask_of
from tests.app.results import carotids, nifti_bytes, store_job
from tests.app.service import running_service
from tests.model.tiny import tiny_model


@pytest.fixture
def segment(models, out):
    return lambda *more, model="first": succeed(
        "segment", *more, "--model", models / model, "--out", out
    )


def decide(folder, **decision):
    (folder / "review.json").write_text(json.dumps(decision))


def dice(*folders):
    scores = json.loads(succeed("evaluate", *folders, "--json"))["scores"]
    return {score["case"]: score["dice"] for score in scores if score["label"] == "foreground"}


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd"])
def test_evaluate_scores_the_prediction_and_not_its_edit(tmp_path, out, segment, name):
    segment(nifti(tmp_path / "a.nii"), nifti(tmp_path / "b.nii", 1), "--export", "seg_nrrd")
    predicted = (mask_of(out / "a") > 0).T.ravel()
    edit(out / "a" / name, 2000)
    expected = 2 * predicted[:2000].sum() / (predicted.sum() + 2000)
    assert expected < 0.9
    assert dice(out, out) == {"a": pytest.approx(expected, abs=1e-3), "b": 1}


def test_an_edit_whose_prediction_was_not_kept_is_not_scored(tmp_path, out, segment):
    segment(nifti(tmp_path / "a.nii"))
    (out / "a/.mask.predicted.nii.gz").unlink()
    assert dice(out, out) == {"a": 1}
    edit(out / "a/mask.nii.gz", 5)
    assert "kept no copy" in refusal("evaluate", out, out)


def test_a_decision_reaches_the_table_and_goes_with_its_mask(tmp_path, out, segment, models):
    scan = nifti(tmp_path / "a.nii")
    segment(scan)
    decide(out / "a", status="accepted", reader="Ann")
    segment(scan)
    assert [table(out)["a"][key] for key in ("review_status", "reader")] == ["accepted", "Ann"]
    segment(scan, "--overwrite", model="second")
    assert table(out)["a"]["review_status"] == "open"

    decide(out / "a", stauts="accepted")
    assert "stauts" in refusal("segment", scan, "--model", models / "second", "--out", out)


def test_a_result_folders_file_overrules_its_values(tmp_path, out):
    mask, scan = carotids()
    (tmp_path / "a.nii.gz").write_bytes(nifti_bytes(scan))
    segment = ("segment", tmp_path / "a.nii.gz", "--out", out, "--export", "report_html")
    segment += ("--model", tiny_model(tmp_path / "m", recipe={"spacing_mm": (3.0, 3.0, 3.0)}))
    succeed(*segment)
    (out / "a/mask.nii.gz").write_bytes(nifti_bytes(mask))
    succeed(*segment)
    automatic = table(out)["a"]

    decide(out / "a", reader="Ann", overrides={"left": {"reference_distance_mm": 19}})
    succeed(*segment)
    row = table(out)["a"]
    assert float(row["left_reference_distance_mm"]) == pytest.approx(19, abs=0.3)
    assert row["left_automatic_reference_diameter_mm"] == automatic["left_reference_diameter_mm"]
    assert "revision 2, corrected by Ann" in (out / "a/report.html").read_text()

    decide(out / "a", overrides={"left": {"reference_distance_mm": 500}})
    assert "no diameter at 500" in refusal(*segment)
    (out / "a/review.json").unlink()
    succeed(*segment)
    assert table(out)["a"] == automatic


def test_a_results_folder_is_a_dataset(tmp_path, out, segment, capsys):
    for number in range(1, 5):
        nifti(tmp_path / "scans" / f"p{number}.nii", number)
    series(tmp_path / "scans" / "p5" / "a", number=7)
    series(tmp_path / "scans" / "p5" / "b", number=8, pixels=voxels(8, (9, 20, 24)))
    segment(tmp_path / "scans", "--series", "8", "--export", "seg_nrrd")
    edit(out / "p1/mask.seg.nrrd", 300)
    decide(out / "p2", status="rejected")
    decide(out / "p3", status="accepted")

    dataset = load_dataset(out, Options())
    assert {case.id: dataset.masks[case.id].name for case in dataset.cases} == {
        "p1": "mask.seg.nrrd",
        **dict.fromkeys(("p3", "p4", "p5"), "mask.nii.gz"),
    }
    assert dataset.scheme.names == {1: "inner", 2: "outer"}
    assert "2 mask(s) are the model's own" in "".join(capsys.readouterr())


def test_a_services_accepted_jobs_become_a_dataset(tmp_path, out):
    made = [necks.neck(seed, slices=12) for seed in range(5)]
    names = ["../p1.nii.gz", "site/p2", "site/p2", "p3.zip", "p4"]
    with running_service(tmp_path, wait=False, device="cuda:99", api_key="k") as service:
        export = ("export", "--server", service.url, "--api-key", "k", "--out", out)
        assert "no accepted job" in refusal(*export)
        for name, one in zip(names, made, strict=True):
            mask, scan = Volume(one.mask, one.affine), Volume(one.scan, one.affine)
            job = store_job(service, Volume(one.mask % 2, one.affine), scan, name, name == "p3.zip")
            service.client.put(f"{job}/mask", files={"file": nifti_bytes(mask)})
            status = "rejected" if name == "p4" else "accepted"
            service.client.patch(f"{job}/review", json={"status": status})
        assert succeed(*export).startswith("4 accepted")
        assert "not empty" in refusal(*export)

    dataset = load_dataset(out, Options())
    cases = {case.id: case for case in dataset.cases}
    for name, one in zip(("p1", "site_p2", "site_p2_scan2", "p3"), made, strict=False):
        scan = read_scan(cases.pop(name).sources)
        np.testing.assert_array_equal(scan.volume.voxels, one.scan)
        np.testing.assert_array_equal(read_labels(dataset.masks[name], scan).voxels, one.mask)
    assert not cases
    assert dataset.patients["site_p2"] == dataset.patients["site_p2_scan2"]
    assert all(0.5 < value < 1 for value in dice(out / "predictions", out / "labels").values())
