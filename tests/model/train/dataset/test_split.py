import json

import pytest

from model.errors import Refused
from tests.model.train.datasets import plan_for, write_dataset


def test_the_split_follows_the_seed_and_the_listed_patients(tmp_path):
    write_dataset(tmp_path, 12)
    rows = "".join(f"c{number},p{number // 2}\n" for number in range(12))
    (tmp_path / "cases.csv").write_text(f"case,patient\n{rows}")
    first, again, other = (plan_for(tmp_path, seed=seed).validation for seed in (0, 0, 1))
    assert first == again != other
    assert len({int(name[1:]) // 2 for name in first}) == len(first) / 2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", json.dumps({"train": ["c0", "c1"], "validation": ["c2"], "test": ["c3"]})),
        ("s.json", json.dumps([{"train": ["c0", "c1"], "val": ["c2"]}, {"train": ["c2"]}])),
        ("s.csv", "case;split;note\nc0;train;Müller\nc1;train;\nc2;val;\n".encode("cp1252")),
        ("s.txt", "case\tsplit\nc0\ttrain\nc1\ttrain\nc2\tval\n".encode("utf-16")),
        ("s.csv", "case,split,note\nc0,train,motion, mild\nc1,train\nc2,val\n"),
        ("s.csv", "Our split,\n\nCase ID,split\nc0,train\nc1,train\nc2,val\nc3,test\n"),
        (
            "s.csv",
            "\ufeffSplit;Case \r\nTrain;c0.nii\r\n;\r\ntraining; C1\r\nVal;images\\c2.nii\r\n",
        ),
    ],
)
def test_a_split_file_is_followed(name, text, tmp_path):
    write_dataset(tmp_path, 4)
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    plan = plan_for(tmp_path, split=tmp_path / name)
    assert (plan.training, plan.validation) == (("c0", "c1"), ("c2",))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("case,split\nc0,train\nc9,val\n", "'c9', which is no case"),
        ("case,split\nc0,train\nc0,test\n", "both train and test"),
        ("case,split\nc0,holdout\n", "not train, val or test"),
        ("case,split\nc0,val\n", "no case for training"),
        ("c0,train\n", "must name the columns"),
    ],
)
def test_a_bad_split_file_is_refused_with_its_cause(text, cause, tmp_path):
    write_dataset(tmp_path, 2)
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(Refused, match=cause):
        plan_for(tmp_path, split=tmp_path / "s.csv")
