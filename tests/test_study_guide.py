"""The commands and files of docs/study.md, as they are written but for the size of the study."""

import csv
import json
import re
from pathlib import Path

from tests.app.cli.running import run

GUIDE = (Path(__file__).parents[1] / "docs/study.md").read_text(encoding="utf-8")
SMALLER = {
    "--count 40": "--count 3",
    "--folds 5": "--folds 2",
    "--minutes 60": "--epochs 1 --steps-per-epoch 1 --size tiny --spacing 4 4 4 --window 32 32 32",
}


def rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def test_the_guide_leads_to_its_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for prose, kind, block in re.findall(r"(.*?)```(\w+)\n(.*?)```", GUIDE, re.DOTALL):
        if kind != "sh":  # the file that the text before it named last
            Path(re.findall(rf"`([^`\s]+\.{kind})`", prose)[-1]).write_text(block)
            continue
        for line in block.splitlines():
            ran = run(*re.sub("|".join(SMALLER), lambda it: SMALLER[it[0]], line).split()[1:])
            assert ran.status == 0, ran.stderr

    assert rows("my-model.training/cross_validation/summary.csv")[0]["label"] == "vessel"
    assert "calcified_volume_ml" in {
        row["measurement"] for row in rows("scores/carotid_agreement.csv")
    }
    first = rows("results/arteries.csv")[0]
    assert (first["group"], first["review_status"]) == ("statin", "accepted")
    assert rows("results/changes.csv")[0]["days_since_baseline"] == "371"
    assert len(json.loads(Path("agreement/evaluation.json").read_text())["carotid"]["sides"]) == 2
