"""Reports and models say how they were made, and a model names nothing of its user's."""

import shlex

import torch

from model import Segmenter, __version__
from model.folder import find_model
from model.report.measure import remeasure
from model.report.table import report_row
from model.results.saved import read_report
from tests.app.cli.running import run, succeed
from tests.model.images import blobs
from tests.model.tiny import tiny_model
from tests.model.train.datasets import plan_for, write_dataset


def test_the_command_prints_its_version():
    assert succeed("--version") == f"bisegmamba {__version__}\n"


def test_a_report_records_its_prediction_and_keeps_that_when_corrected(tmp_path):
    segmenter = Segmenter.load(tiny_model(tmp_path / "model", labels={1: "a"}), device="cpu")
    result = segmenter.segment(blobs(), exhaustive=True)
    result.save(tmp_path / "out")
    report = read_report(tmp_path / "out/report.json")
    made = report.inference
    assert (report.software_version, made.torch_version) == (__version__, torch.__version__)
    assert made.device.startswith("CPU, fp32")
    assert made.model_settings["recipe"]["window"] == [32, 32, 32]
    assert report_row(report)["exhaustive"] is True
    assert segmenter.segment(blobs()).report.inference.exhaustive is False

    report.software_version = "0.0.1"
    again = remeasure(report, result.mask_volume, result.scan)
    assert (again.software_version, again.inference) == (__version__, made)


def test_a_model_records_its_command_without_paths_or_cases(tmp_path):
    dataset, parent = write_dataset(tmp_path / "data", 2), tiny_model(tmp_path / "base")
    split = tmp_path / "smith.csv"
    split.write_text("case,split\nc0,train\nc1,train\n")
    flags = "--epochs 1 --steps-per-epoch 1 --from {} --split {} --validation-share 0.0"
    flags += " --window 32 32 32 --no-deep-supervision"
    given = [word.format(parent if at == 5 else split) for at, word in enumerate(flags.split())]
    assert run("train", dataset, "--out", tmp_path / "new", "--device", "cpu", *given).status == 0

    origin = find_model(tmp_path / "new").card.origin
    assert shlex.split(origin.command)[5:] == flags.format("base", "FILE").split()
    assert (origin.software_version, origin.device) == (__version__, "CPU")
    assert (origin.settings["seed"], origin.settings["schedule"]["epochs"]) == (0, 1)
    text = (tmp_path / "new/model.json").read_text()
    assert not any(private in text for private in (tmp_path.name, "smith", '"c0', '"c1'))


def test_the_fingerprint_follows_the_masks_and_not_the_names(tmp_path):
    def fingerprint():
        plan = plan_for(tmp_path, validation_share=0, test_share=0, labels="vessel,plaque")
        return plan.card.training_data.sha256

    write_dataset(tmp_path, 2)
    before = fingerprint()
    for folder in ("images", "labels"):
        (tmp_path / folder / "c0.nii").rename(tmp_path / folder / "c7.nii")
    assert fingerprint() == before
    mask = tmp_path / "labels/c7.nii"
    mask.write_bytes(mask.read_bytes()[:-1] + b"\1")
    assert fingerprint() != before
