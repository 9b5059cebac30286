"""A rerun measures the masks of earlier definitions again, so that its table does not mix two."""

import json

import pytest

from model.report.carotid.schema import DEFINITIONS
from model.segmenter import Segmenter
from tests.app.cli.running import succeed, table
from tests.app.cohort.files import nifti
from tests.app.cohort.test_driver import edit
from tests.model.tiny import tiny_model


@pytest.fixture
def segment(tmp_path, out):
    model = tiny_model(tmp_path / "carotid")
    return lambda *more: succeed("segment", *more, "--model", model, "--out", out)


def as_first_defined(folder):
    """Leaves a report that names no version, with a value that today's measuring would not give."""
    report = json.loads((folder / "report.json").read_text())
    del report["carotid"]["definitions"]
    report["carotid"]["other_plaque_volume_ml"] = 77.0
    (folder / "report.json").write_text(json.dumps(report))
    return report


def test_stored_masks_are_measured_again_without_segmenting(tmp_path, out, segment, monkeypatch):
    scans = [nifti(tmp_path / f"{name}.nii", seed) for seed, name in enumerate("abc")]
    segment(*scans, "--export", "report_html")
    edit(out / "b/mask.nii.gz", 5)
    segment(*scans)
    expected = table(out)
    stored = {name: as_first_defined(out / name) for name in "abc"}
    (out / "a/report.html").write_text("the earlier values")

    monkeypatch.delattr(Segmenter, "predict")
    segment(*scans[:2])
    assert table(out) == expected
    assert expected["c"]["carotid_definitions"] == str(DEFINITIONS)
    assert "Carotid report" in (out / "a/report.html").read_text()
    for name, report in stored.items():
        assert json.loads((out / name / "report.definitions-1.json").read_text()) == report


@pytest.mark.parametrize("lose", [lambda scan: scan.unlink(), lambda scan: nifti(scan, seed=5)])
def test_a_row_whose_scan_is_gone_keeps_its_values_and_says_so(tmp_path, out, segment, lose):
    segment(nifti(tmp_path / "a.nii"))
    as_first_defined(out / "a")
    lose(tmp_path / "a.nii")
    segment(nifti(tmp_path / "b.nii", seed=1))
    row = table(out)["a"]
    assert (row["carotid_definitions"], row["other_plaque_volume_ml"]) == ("1", "77.0")
    assert "could not be measured again" in row["warnings"]
