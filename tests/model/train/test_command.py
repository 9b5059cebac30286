"""`python -m model.train`, from a folder to a model that segments."""

import csv
import json
import math
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from safetensors.numpy import load_file
from typer.testing import CliRunner

from model import Segmenter
from model.folder import find_model
from model.train import command, fitting
from model.train.__main__ import app
from model.train.loop import fit, time_limit
from model.train.loop.step import Step
from model.train.run import Run
from tests.app.cli.running import refusal, succeed
from tests.model.train.datasets import make_case, write_dataset

QUICK = ["--window", "16", "16", "16", "--labels", "vessel,plaque", "--device", "cpu"]
SHORT = [
    *QUICK,
    "--direction",
    "none",
    "--mixer",
    "none",
    "--epochs",
    "4",
    "--steps-per-epoch",
    "2",
]
WITHOUT_READERS = """
import runpy, sys
sys.modules.update(SimpleITK=None, pydicom=None)
runpy.run_module("model.train", run_name="__main__")
"""


def train(dataset, out, *flags):
    return CliRunner().invoke(app, [str(dataset), "--out", str(out), *map(str, flags)])


def weights(folder):
    return np.concatenate([v.ravel() for v in load_file(folder / "model.safetensors").values()])


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    about = {"licence": "CC0", "reference": "Boxes", "synthetic": True}
    return write_dataset(tmp_path_factory.mktemp("dataset"), about=about)


@pytest.fixture(scope="module")
def trained(dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("models") / "carotid"
    result = train(dataset, out, *QUICK, "--epochs", 2, "--steps-per-epoch", 30)
    assert result.exit_code == 0, result.output
    return out


def test_the_model_segments_an_unseen_scan_stored_another_way(trained):
    image, labels = (sitk.DICOMOrient(volume, "RAS") for volume in make_case(seed=99))
    result = Segmenter.load("carotid", models_dir=trained.parent).segment(image)
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(result.mask, labels)
    assert min(overlap.GetDiceCoefficient(1), overlap.GetDiceCoefficient(2)) > 0.8
    assert result.report.carotid is not None


def test_the_card_has_the_scores_that_serving_gives(trained, dataset):
    card = find_model(trained).card
    (case,) = Run(trained).load_plan().validation
    mask = Segmenter.load(trained, device="cpu").segment(dataset / f"images/{case}.nii").mask
    overlap = sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(mask, sitk.ReadImage(dataset / f"labels/{case}.nii"))
    assert card.validation.dice["plaque"] == pytest.approx(overlap.GetDiceCoefficient(2), abs=1e-4)
    assert (card.synthetic, card.licence, card.training_data.cases) == (True, "CC0", 4)


def test_a_run_leaves_its_record_and_no_voxels(trained):
    files = {path.name for path in Run(trained).folder.glob("[!.]*")}
    assert {path.name for path in trained.iterdir()} == {"model.json", "model.safetensors"}
    assert not re.search(r'"c\d', (trained / "model.json").read_text())
    assert files == {"plan.json", "split.csv", "test.csv", "metrics.csv", "curves.png"}
    rows = list(csv.DictReader((Run(trained).folder / "metrics.csv").read_text().splitlines()))
    assert [(row["epoch"], row["steps"]) for row in rows] == [("1", "30"), ("2", "60")]
    assert float(rows[0]["rate"]) == pytest.approx(0.01 * 0.5**0.9, rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "already holds a model"),
        (["--resume", "--epochs", 9], "another epochs"),
        (["--overwrite", "--epochs", 1, "--minutes", 1], "not both"),
        (["--overwrite", "--labels", "vessel"], "nothing was trained"),
        (["--overwrite", "--from", "nothing"], "no model 'nothing'"),
    ],
)
def test_a_refusal_leaves_the_model_as_it_was(trained, dataset, flags, cause):
    before = {path: path.read_bytes() for path in trained.parent.rglob("[!.]*.*") if path.is_file()}
    result = train(dataset, trained, *flags)
    assert (result.exit_code, cause in result.stderr) == (2, True)
    assert {
        path: path.read_bytes() for path in trained.parent.rglob("[!.]*.*") if path.is_file()
    } == before


def test_a_refusal_leaves_no_folder(tmp_path):
    assert train(tmp_path / "nothing", tmp_path / "out").exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_training_folder_of_the_users_own_is_left_alone(dataset, tmp_path):
    own = tmp_path / "m.training/cache/notes.txt"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    assert "no training wrote" in train(dataset, tmp_path / "m", *SHORT, "--overwrite").stderr
    assert own.read_text() == "mine"


def test_a_run_that_lost_its_cache_is_not_called_finished(trained, dataset, tmp_path):
    shutil.copytree(Run(trained).folder, Run(tmp_path).folder)
    result = train(dataset, tmp_path, "--resume")
    assert (result.exit_code, "cannot resume" in result.stderr) == (2, True)


@pytest.mark.parametrize("labels", ["vessel,plaque", "one,two,three"])
def test_fine_tuning_starts_from_the_model(trained, dataset, tmp_path, labels):
    flags = ["--from", trained, "--labels", labels, "--epochs", 1, "--steps-per-epoch", 1]
    assert train(dataset, tmp_path, *flags, "--validation-share", 0).exit_code == 0
    base, tuned = (load_file(folder / "model.safetensors") for folder in (trained, tmp_path))
    kept = [key for key in base if labels == "vessel,plaque" or not key.startswith("classify")]
    for key in kept:
        np.testing.assert_allclose(tuned[key], base[key], atol=5e-3)
    assert len(tuned["classify.bias"]) == len(labels.split(",")) + 1


def test_a_killed_run_resumes_to_the_same_weights_without_its_dataset(dataset, tmp_path):
    def start(source, out, *flags):
        arguments = [sys.executable, "-c", WITHOUT_READERS, source, "--out", out, *SHORT, *flags]
        return subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)

    run = Run(tmp_path / "killed")
    with start(dataset, run.out) as process:
        while not run.checkpoint.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not (run.out / "model.json").exists()
    assert "unfinished run" in train(dataset, run.out, *SHORT).stderr

    assert "Resuming at step" in start(tmp_path / "gone", run.out, "--resume").communicate()[1]
    assert train(dataset, tmp_path / "whole", *SHORT).exit_code == 0
    np.testing.assert_array_equal(weights(run.out), weights(tmp_path / "whole"))
    assert "already finished" in train(dataset, run.out, "--resume").stderr


def test_a_run_that_diverges_keeps_its_last_good_checkpoint(dataset, tmp_path, monkeypatch):
    def ruinous(step, images, classes, rate, take=Step.__call__):
        return take(step, images, classes, math.inf if step.steps_taken == 3 else rate)

    monkeypatch.setattr(Step, "__call__", ruinous)
    result = train(dataset, tmp_path, *SHORT)
    assert (result.exit_code, "no longer finite" in result.stderr) == (2, True)
    saved = torch.load(Run(tmp_path).checkpoint)
    assert saved["position"]["steps"] == 2
    assert all(value.isfinite().all() for value in saved["step"]["network"].values())
    assert not (tmp_path / "model.json").exists()

    monkeypatch.undo()
    (tmp_path / "model.json").write_text("another model, put here since")
    assert "already holds a model" in train(dataset, tmp_path, "--resume").stderr
    assert train(dataset, tmp_path, "--resume", "--overwrite").exit_code == 0
    assert np.isfinite(weights(tmp_path)).all()


def test_a_run_that_learns_nothing_is_stopped(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "HOPELESS_STEPS", 2)
    monkeypatch.setattr(fit, "score_patches", lambda *_: (0.5, [0.0, math.nan]))
    assert "No label is found after 2 steps" in train(dataset, tmp_path, *SHORT).stderr


def test_minutes_hold_the_whole_schedule(dataset, tmp_path, monkeypatch):
    """On a clock that only steps move, by 4 seconds each."""
    rates = []

    def timed(step, images, classes, rate, take=Step.__call__):
        rates.append(rate)
        return take(step, images, classes, rate)

    for module in (command, fitting, fit, time_limit):
        monkeypatch.setattr(module, "monotonic", lambda: 4.0 * len(rates))
    monkeypatch.setattr(Step, "__call__", timed)
    assert train(dataset, tmp_path, *SHORT[:-4], "--minutes", 1).exit_code == 0
    assert 12 <= len(rates) < 15  # the rest is set aside for scoring
    assert rates[-1] < 0.15 * max(rates)


def test_two_processes_train_one_model(dataset, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    flags = [dataset, "--out", tmp_path / "out", *SHORT]
    done = subprocess.run(
        [*torchrun, "--local-addr=127.0.0.1", "-m", "tests.model.train.spy", *flags],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"out/{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    assert len(set(first["weights"])) == 8
    assert first["images"] != second["images"]
    assert done.stderr.count("The model is in") == 1
    assert find_model(tmp_path / "out").card.validation.cases == 1


def test_the_documented_commands_score_the_test_set_whatever_its_names(tmp_path):
    image, label = "imagesTr/img ({}).nii", "labelsTr/label_({}).nii"
    listed = [{"image": image.format(n), "label": label.format(n)} for n in range(3)]
    dataset = write_dataset(tmp_path / "data", 3, image, label, about={"training": listed})
    model, predicted, cases = tmp_path / "m", tmp_path / "p", tmp_path / "m.training/test.csv"
    assert train(dataset, model, *SHORT, "--series", "cta").exit_code == 0
    assert next(csv.DictReader(cases.read_text().splitlines()))["series"] == "cta"

    succeed("segment", cases, "--model", model, "--out", predicted)
    scoring = ("evaluate", predicted, dataset / "labelsTr", "--model", model, "--cases", cases)
    assert "Cases: 1." in succeed(*scoring)
    (dataset / "cases.csv").write_text("case,patient\n")
    assert "not an earlier evaluation's" in refusal(*scoring, "--out", dataset)
    assert (dataset / "cases.csv").read_text() == "case,patient\n"
