import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model.errors import Refused
from model.train.dataset.split import group_patients, split_patients
from tests.model.train.datasets import plan_for, write_dataset


@pytest.mark.parametrize(
    ("pattern", "patients"),
    [
        ("patient{p:03}_frame{s:02}", 20),
        ("sub-{p}_ses-{s}", 20),
        ("BraTS2021_{p:05}-{s:03}", 20),
        ("site{s}_case{p}", 40),
        ("scan_{s}{p:02}", 40),
    ],
)
def test_patients_are_told_from_names(pattern, patients):
    names = [pattern.format(p=p, s=s) for p in range(20) for s in (1, 2)]
    assert len(set(group_patients(names, {}, {}).values())) == patients


def test_a_patient_with_many_frames_stays_together():
    names = [f"Patient{p}_frame{frame}" for p in range(4) for frame in range(30)]
    assert list(group_patients(names, {}, {}).values()) == [1 + n // 30 for n in range(120)]


@pytest.mark.parametrize(("pattern", "usual"), [("p{:02}_scan{}", 2), ("patient{:03}_{:02}", 20)])
def test_one_patient_with_many_scans_parts_nobody(pattern, usual):
    names = [pattern.format(p, scan) for p in range(10) for scan in range(usual if p else 25)]
    assert len(set(group_patients(names, {}, {}).values())) == 10


def test_names_join_the_studies_that_an_anonymiser_gave_different_ids():
    names = [f"p{p}_{visit}" for p in range(3) for visit in ("before", "after")]
    ids = {name: f"id of {name}" for name in names[1:]}
    assert list(group_patients(names, {}, ids).values()) == [1, 1, 2, 2, 3, 3]


def test_dicom_ids_group_cases_unless_an_anonymiser_made_them_all_one():
    names = ["a", "b", "c"]
    assert group_patients(names, {}, {"a": "x", "b": "y", "c": "x"}) == {"a": 1, "b": 2, "c": 1}
    assert group_patients(names, {}, dict.fromkeys(names, "anon")) == {"a": 1, "b": 2, "c": 3}


@settings(derandomize=True, max_examples=50, database=None, deadline=None)
@given(st.lists(st.integers(0, 30), min_size=1), st.integers(0, 99))
def test_no_patient_is_on_two_sides_and_every_part_is_filled(owners, seed):
    patients = {f"case{index}": owner for index, owner in enumerate(owners)}
    parts = split_patients(patients, {}, {"val": 0.15, "test": 0.15}, seed)
    assert len({(patients[name], part) for name, part in parts.items()}) == len(set(owners))
    assert set(parts.values()) == set(["train", "val", "test"][: len(set(owners))])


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
