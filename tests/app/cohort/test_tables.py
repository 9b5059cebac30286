"""The tables of a study: a list's own columns, arteries, changes, and masks that already exist."""

import csv
import os
import signal
from pathlib import Path

import pytest

from app.cli import watch
from app.cohort.record import Outcome
from app.cohort.visits import visits_by_patient
from model.cases.case import Case
from model.scans.write import write_nifti
from tests.app.cli.running import refusal, run, succeed, table
from tests.app.cohort.files import nifti
from tests.model.report.carotid import shapes
from tests.model.tiny import tiny_model


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_lists_own_columns_reach_the_tables_and_follow_the_list(tmp_path, out, models):
    cohort, (a, b, c) = tmp_path / "list.csv", (nifti(tmp_path / f"{n}.nii", n) for n in range(3))
    segment = ("--model", models / "first", "--out", out)
    text = "id;path;Patient ID;visit;status;day;note\nb;{};007;V10;alive;-3;=1+1\na;{};007;V2;;0\n"
    cohort.write_text(text.format(b, a))
    succeed("segment", cohort, *segment)
    succeed("segment", c, *segment)
    found = table(out)
    own = [found["b"][name] for name in ("Patient ID", "list_status", "status", "day", "note")]
    assert (own, found["2"]["visit"]) == (["007", "alive", "succeeded", "-3", "'=1+1"], "")
    change = rows(out / "changes.csv")[0]
    assert (change["baseline_id"], change["id"], change["measurement"]) == ("a", "b", "inner_ml")
    expected = float(found["b"]["inner_ml"]) - float(found["a"]["inner_ml"])
    assert float(change["change"]) == pytest.approx(expected) != 0

    (out / "b/review.json").write_text('{"status": "rejected"}')
    succeed("segment", cohort, *segment)
    change = rows(out / "changes.csv")[0]
    assert (change["change"], change["null_reason"]) == ("", "b: A reader rejected the result.")

    cohort.write_text(f"id,path\nb,{b}\na,{a}\n")
    assert succeed("segment", cohort, *segment).count("already done") == 2
    assert "visit" not in table(out)["b"]
    assert [path.name for path in out.glob("*.csv")] == ["volumes.csv"]


@pytest.mark.parametrize(
    ("column", "listed", "order"),
    [
        ("visit", "12 months,1 month,Baseline", [2, 1, 0]),
        ("visit", "6 months,1 year", [0, 1]),
        ("visit", "post,pre", [1, 0]),
        ("Time point", "0,-7,1.5", [1, 0, 2]),
        ("date", "2024-01-05,20230301", [1, 0]),
        ("date", "05/01/2024,01/03/2025", [0, 1]),
    ],
)
def test_visits_are_reordered_only_where_that_is_plain(column, listed, order):
    outcomes = [
        Outcome(Case(str(at), Path(), (), columns=(("patient", "p"), (column, name))), Path())
        for at, name in enumerate(listed.split(","))
    ]
    (visits,) = visits_by_patient(outcomes)
    assert [int(visit.outcome.case.id) for visit in visits] == order


def test_a_cohort_of_masks_gives_arteries_and_changes(tmp_path, out):
    trunk, external = shapes.left_carotid()
    masks = tmp_path / "masks"
    masks.mkdir()
    for name, diameter in (("p1", 3), ("p1_later", 2)):
        tubes = [trunk.narrowed(18, diameter), external, *shapes.mirrored([trunk, external])]
        mask, scan = shapes.draw(tubes)
        write_nifti(mask, masks / f"{name}_seg.nii")
        write_nifti(shapes.in_air(scan, radius=35), tmp_path / f"{name}.nii")
    write_nifti(mask, masks / "stray_seg.nii")
    (tmp_path / "list.csv").write_text(
        "id,path,patient,date\np1_later,p1_later.nii,P,2024-03-01\np1,p1.nii,P,2024-01-01\n"
        "p1_last,p1.nii,P,2025-01-01\n"
    )
    model = tiny_model(tmp_path / "model")
    command = ("measure", masks, "--scan", tmp_path / "list.csv", "--model", model, "--out", out)
    ran = run(*command)
    assert ("1 of 3 scans failed" in ran.stderr, "no scan: stray" in ran.stdout) == (True, True)

    stenosis, arteries = "stenosis_nascet_percent", rows(out / "arteries.csv")
    assert [(row["side"], row["patient"]) for row in arteries] == [
        ("left", "P"),
        ("right", "P"),
    ] * 3
    assert arteries[0][stenosis] == table(out)["p1_later"][f"left_{stenosis}"]
    assert arteries[4]["error"] == "No mask is named after this scan."
    changes = {(r["id"], r["side"], r["measurement"]): r for r in rows(out / "changes.csv")}
    worse = changes["p1_later", "left", stenosis]
    assert float(worse["change"]) == pytest.approx(20, abs=5)
    assert (worse["baseline_id"], worse["days_since_baseline"]) == ("p1", "60")
    assert changes["p1_last", "left", stenosis]["null_reason"] == "p1_last: The scan failed."
    assert all(bool(row["change"]) != bool(row["null_reason"]) for row in changes.values())

    (out / "arteries.csv").write_text("mine")
    assert "arteries.csv was not as a run had left it" in run(*command).stdout
    assert (out / "arteries.kept-1.csv").read_text() == "mine"


def test_measuring_leaves_the_tables_of_segment_alone(tmp_path, out, models):
    scan, model = nifti(tmp_path / "a.nii"), ("--model", models / "first")
    succeed("segment", scan, *model, "--out", out)
    assert "another --out" in refusal("measure", out, "--scan", scan, *model, "--out", out)
    succeed("measure", out, "--scan", scan, *model, "--out", tmp_path / "again")
    assert table(tmp_path / "again")["a"]["inner_ml"] == table(out)["a"]["inner_ml"]


def test_a_terminated_run_writes_its_table(tmp_path, out, models, monkeypatch):
    def terminate(_):
        assert callable(signal.getsignal(signal.SIGTERM))  # or the signal would end the tests
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(watch, "_lines", terminate)
    scans = [nifti(tmp_path / f"{name}.nii") for name in "abcdefgh"]
    assert run("segment", *scans, "--model", models / "first", "--out", out).status == 143
    assert set(table(out)) == {path.parent.name for path in out.rglob("mask.nii.gz")} != set()
    assert not callable(signal.getsignal(signal.SIGTERM))
