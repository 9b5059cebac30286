"""`--folds`: who is held out, how folds resume and share a run, and the ensemble that they make."""

import csv
import json
import sys

import pytest
import SimpleITK as sitk
import torch
from filelock import FileLock
from safetensors.torch import load_file

from model import Segmenter
from model.errors import Refused
from model.folder import find_model, save_model
from model.network import BiSegMamba
from model.network.ensemble import Ensemble, ensemble_state
from model.train.loop.fit import Fit
from model.train.run import Fold, Run
from tests.app.cli.running import run
from tests.model.tiny import tiny_card, tiny_model
from tests.model.train.datasets import plan_for, write_dataset


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_an_ensemble_gives_its_members_mean_probabilities():
    config, image = tiny_card().network, torch.randn(2, 1, 32, 32, 32)
    members = [BiSegMamba(config).eval() for _ in range(3)]
    ensemble = Ensemble(config, 3).eval()
    ensemble.load_state_dict(ensemble_state([member.state_dict() for member in members]))
    with torch.inference_mode():
        expected = torch.stack([member(image).softmax(1) for member in members]).mean(0)
        torch.testing.assert_close(ensemble(image).softmax(1), expected)


def test_folds_keep_patients_together_or_follow_a_file(tmp_path):
    write_dataset(tmp_path, 6)
    listed = "".join(f"c{n},p{n // 2}\n" for n in range(6))
    (tmp_path / "cases.csv").write_text(f"case,patient\n{listed}")
    plan = plan_for(tmp_path, folds=3, test_share=0)
    assert sorted(plan.folds) == [("c0", "c1"), ("c2", "c3"), ("c4", "c5")]
    assert {*plan.of_fold(1).training} == {*plan.folds[0], *plan.folds[2]}
    with pytest.raises(Refused, match="4 folds need as many patients"):
        plan_for(tmp_path, folds=4, test_share=0)

    few, many = ["c4", "c5"], ["c0", "c1", "c2", "c3"]
    folds = [{"train": many, "val": few}, {"train": few, "val": many}]
    (tmp_path / "splits_final.json").write_text(json.dumps(folds))
    assert plan_for(tmp_path, folds=2).folds == (tuple(few), tuple(many))
    with pytest.raises(Refused, match="has 2 fold"):
        plan_for(tmp_path, folds=3)


def test_processes_share_the_folds_and_each_case_is_scored_by_its_own(tmp_path, monkeypatch):
    dataset, out = write_dataset(tmp_path / "data", 4), tmp_path / "model"
    parent = tiny_model(tmp_path / "parent", labels={1: "a", 2: "b"})
    flags = ["--folds", 2, "--test-share", 0, "--epochs", 1, "--steps-per-epoch", 2]
    command = ["train", dataset, "--out", out, "--device", "cpu", "--from", parent, *flags]
    folder = Run(out).folder
    with monkeypatch.context() as patch:  # a run that is stopped before its first step
        patch.setattr(Fit, "to_the_end", lambda *_: sys.exit(1))
        assert run(*command).status == 1
    with FileLock(Fold(out, 1).lock_file):  # as another process would hold it
        assert "Another training" in run(*command, "--overwrite").stderr
        assert "No fold is left" in run(*command, "--resume").stderr
    first = load_file(Fold(out, 0).weights)
    ended = run(*command, "--resume").stderr
    assert ("Fold 0" in ended, "Fold 1" in ended, Run(out).cache.exists()) == (False, True, False)

    card, weights = find_model(out).card, load_file(out / "model.safetensors")
    assert (card.members, card.validation.cases, "--folds 2" in card.origin.command) == (2, 4, True)
    assert all(torch.equal(weights[key], value) for key, value in first.items())
    assert not all(torch.equal(weights[f"others.0.{key}"], value) for key, value in first.items())
    assert Segmenter.load(out, device="cpu").segment(dataset / "images/c0.nii").volumes_ml["a"] > 0

    alone = card.model_copy(update={"members": 1})
    save_model(tmp_path / "first", alone, {key: value.numpy() for key, value in first.items()})
    case = next(row["case"] for row in rows(folder / "split.csv") if row["fold"] == "0")
    mask = Segmenter.load(tmp_path / "first").segment(dataset / f"images/{case}.nii").mask
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(mask, sitk.ReadImage(dataset / f"labels/{case}.nii"))
    scores = {(r["case"], r["label"]): r for r in rows(folder / "cross_validation/cases.csv")}
    assert float(scores[case, "a"]["dice"]) == pytest.approx(overlap.GetDiceCoefficient(1)) != 0
    assert len(scores) == 4 * 3

    assert (
        plan_for(dataset, folds=2, split=folder / "split.csv").folds == Run(out).load_plan().folds
    )
    with pytest.raises(Refused, match="parent was trained on"):
        plan_for(dataset, folds=2, start_from=str(out))
    tuned = ["--out", tmp_path / "tuned", "--from", out, "--epochs", 1, "--steps-per-epoch", 1]
    assert run("train", dataset, *tuned, "--device", "cpu").status == 0
