"""Every later release must resume `run-format-1.tar.xz`, so that file is never regenerated.

Release 0.1.0 wrote it, and was stopped after the first of two epochs. Each tensor was then filled
with repeats of its first values, to keep the archive small.
"""

import json
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from model import Segmenter
from model.errors import Refused
from model.train.run import Run
from tests.model.train.datasets import make_case
from tests.model.train.test_command import train


@pytest.fixture
def run(tmp_path):
    archive = Path(__file__).with_name("run-format-1.tar.xz")
    shutil.unpack_archive(archive, tmp_path / "model", filter="data")
    return Run(tmp_path / "model")


def test_a_run_of_format_1_resumes_to_a_model_that_segments(run):
    before = (run.earlier_folder / "metrics.csv").read_text().splitlines()
    result = train("no dataset", run.out, "--resume", "--device", "cpu")
    assert (result.exit_code, "Resuming at step 2." in result.stderr) == (0, True)

    *kept, last = (run.folder / "metrics.csv").read_text().splitlines()
    assert {path.name for path in run.out.iterdir()} == {"model.json", "model.safetensors"}
    assert (kept, last.split(",")[:2]) == (before, ["2", "4"])
    segmenter = Segmenter.load(run.out, device="cpu")
    assert segmenter.folder.card.validation.cases == 1
    assert set(segmenter.segment(make_case(0)[0]).volumes_ml) == {"vessel", "plaque", "foreground"}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: json.dumps(json.loads(text) | {"format": 2, "new": 1}), "newer release"),
        (lambda text: text[:100], "is not valid"),
    ],
    ids=["newer", "cut short"],
)
def test_a_plan_that_cannot_be_opened_says_why(run, edit, cause):
    run.earlier_folder.rename(run.folder)
    run.plan_file.write_text(edit(run.plan_file.read_text()))
    with pytest.raises(Refused, match=cause):
        run.load_plan()


def test_a_run_that_an_earlier_release_is_still_training_is_not_moved(run):
    with FileLock(run.earlier_folder / ".lock"):
        assert "Another training" in train("no dataset", run.out, "--resume").stderr
    assert (run.earlier_folder / "plan.json").exists()
