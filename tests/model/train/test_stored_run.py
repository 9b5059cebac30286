"""Every later release must resume `run-format-1.tar.xz`, so that file is never regenerated.

Release 0.1.0 wrote it, and was stopped after the first of two epochs. Each tensor was then filled
with repeats of its first values, to keep the archive small.
"""

import json
import shutil
from pathlib import Path

import pytest

from model import Segmenter
from model.errors import Refused
from model.train.run import Run
from tests.model.train.datasets import make_case
from tests.model.train.test_command import train


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("run-format-1.tar.xz"), tmp_path, filter="data")
    return Run(tmp_path)


def test_a_run_of_format_1_resumes_to_a_model_that_segments(run):
    metrics = run.folder / "metrics.csv"
    before = metrics.read_text().splitlines()
    result = train("no dataset", run.out, "--resume", "--device", "cpu")
    assert (result.exit_code, "Resuming at step 2." in result.stderr) == (0, True)

    *kept, last = metrics.read_text().splitlines()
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
    run.plan_file.write_text(edit(run.plan_file.read_text()))
    with pytest.raises(Refused, match=cause):
        run.load_plan()
