"""Every later release must open `plan-format-1.json`, so that file is never regenerated."""

import json
from pathlib import Path

import pytest

from model.errors import Refused
from model.train.run import Run

FORMAT_1 = Path(__file__).with_name("plan-format-1.json").read_text()


def load(folder, text):
    (folder / "training").mkdir()
    (folder / "training/plan.json").write_text(text)
    return Run(folder).load_plan()


def test_a_plan_of_format_1_opens(tmp_path):
    plan = load(tmp_path, FORMAT_1)
    assert (plan.card.is_carotid, plan.schedule.epochs, len(plan.training)) == (True, 2, 4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(json.loads(FORMAT_1) | {"format": 2, "new": 1}), "needs a newer release"),
        (FORMAT_1[:100], "is not valid"),
    ],
    ids=["newer", "cut short"],
)
def test_a_plan_that_cannot_be_opened_says_why(text, cause, tmp_path):
    with pytest.raises(Refused, match=cause):
        load(tmp_path, text)
