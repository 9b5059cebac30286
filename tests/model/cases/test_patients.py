import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from model.cases.patients import Patient, UnclearNames, group_patients, split_patients

SHARES = {"val": 0.15, "test": 0.15}
SURNAMES = ["abel", "baker", "cole", "dunn", "ames", "fox", "gray", "hale"]


def numbered(names, dicom=None, **more):
    patients = group_patients(names, {}, {k: [v] for k, v in (dicom or {}).items()}, **more)
    numbers = {patient: n for n, patient in enumerate(dict.fromkeys(patients.values()), 1)}
    return [numbers[patients[name]] for name in names]


@pytest.mark.parametrize(
    ("pattern", "visits"),
    [
        ("patient{p:03}_frame{v}", ["01", "12"]),
        ("sub-{p}_ses-{v}", "123"),
        ("BraTS2021_{p:05}-00{v}", "01"),
        ("{v}_{p:03}", ["pre", "post"]),
        ("{v}_{p:03}", ["baseline", "6mo", "12mo"]),
        ("{v}_{p:03}", "AB"),
        ("{v}_{p:03}", ["2019", "2021"]),
        ("{v}_{p:03}", ["2019-03-04", "2020-03-09", "20210301"]),
        ("visit{v}_case{p:02}", "12"),
        ("visit{v}_{p:02}", "123"),
        ("{v}_p{p:02}", ["2019", "2020", "2021"]),
        ("t{v}_patient{p}", "012"),
        ("T{p:02}_{v}", "123"),
        ("20{p:02}_{v}", "12"),
        ("{v}/{p}", ["before", "after"]),
        ("{name}_{v}", ["pre", "post"]),
        ("{v}-{name}", ["baseline", "followup"]),
        ("{name}_{v}", "123"),
        ("{name}_{v}", "AB"),
        ("{name}_cta{v}", ["", "_repeat"]),
        ("{name}_{v}0{p}", ["201903", "202005"]),
        ("{v}_{name}", ["first", "second"]),
        ("{v}_{name}", ["2019", "2020"]),
        ("visit{v}_{name}", "123"),
        ("{p}_{name}_{v}", ["cta", "repeat"]),
        ("1{p}{v}_car{p}", ["-03-2019", "-11-2020"]),
        ("{v}0{p}_{p:03}", ["1903", "2104"]),
        ("{p}{v}_car{p}", "01"),
        ("case{p}{v}_p{p}", "01"),
        ("{v}car{p:03}", ["", "v2_"]),
    ],
)
def test_a_patient_s_visits_are_joined_wherever_the_name_has_them(pattern, visits):
    names = [pattern.format(p=p, name=name, v=v) for p, name in enumerate(SURNAMES) for v in visits]
    assert numbered(names) == [p for p in range(1, 9) for _ in visits]


@pytest.mark.parametrize("pattern", ["site{s}_case{p}", "scan_{s}{p:02}", "centre-{s}_{p}"])
def test_different_patients_stay_apart(pattern):
    assert max(numbered([pattern.format(p=p, s=s) for p in range(20) for s in (1, 2)])) == 40


def test_a_visit_that_only_some_names_have_moves_no_number():
    names = [f"car{p}" for p in range(8)] + ["2nd_car5", "v3_car7"]
    assert numbered(names) == [*range(1, 9), 6, 8]


def test_a_second_number_that_repeats_by_chance_joins_nobody():
    assert max(numbered([f"{p:03}_{60 + p % 17}" for p in range(20)])) == 20


def test_two_numbers_that_could_each_be_the_patient_are_refused_unless_a_list_tells():
    names = [f"{visit}_{p:03}" for visit in range(3) for p in range(8)]
    with pytest.raises(UnclearNames, match=r"cases\.csv"):
        numbered(names)
    assert len(set(group_patients(names, {name: name[2:] for name in names}, {}).values())) == 8
    assert max(numbered(names, {name: name[2:] for name in names})) == 8


def test_a_patient_with_many_frames_stays_together():
    names = [f"Patient{p}_frame{frame}" for p in range(4) for frame in range(30)]
    assert numbered(names) == [1 + n // 30 for n in range(120)]


@pytest.mark.parametrize(("pattern", "usual"), [("p{:02}_scan{}", 2), ("patient{:03}_{:02}", 20)])
def test_one_patient_with_many_scans_parts_nobody(pattern, usual):
    names = [pattern.format(p, scan) for p in range(10) for scan in range(usual if p else 25)]
    assert max(numbered(names)) == 10


def test_names_join_the_studies_that_an_anonymiser_gave_different_ids():
    names = [f"p{p}_{visit}" for p in range(3) for visit in ("before", "after")]
    assert numbered(names, {name: f"id of {name}" for name in names[1:]}) == [1, 1, 2, 2, 3, 3]


def test_dicom_ids_and_equal_scans_join_cases_but_an_anonymiser_s_one_id_does_not():
    names = ["a", "b", "c"]
    assert numbered(names, {"a": "x", "b": "y", "c": "x"}) == [1, 2, 1]
    assert numbered(names, dict.fromkeys(names, "anon")) == [1, 2, 3]
    assert numbered(names, scans={"a": "1", "b": "2", "c": "2"}) == [1, 2, 2]


@settings(derandomize=True, max_examples=100, database=None, deadline=None)
@given(st.lists(st.integers(0, 300), min_size=1), st.integers(0, 99), st.sampled_from([0.02, 0.45]))
def test_no_patient_is_in_two_parts_and_every_part_is_filled(owners, seed, share):
    patients = {f"case{index}": Patient("", owner) for index, owner in enumerate(owners)}
    parts = split_patients(patients, {}, dict.fromkeys(SHARES, share), seed)
    assert len({(patients[name], part) for name, part in parts.items()}) == len(set(owners))
    assert set(parts.values()) == set(["train", "val", "test"][: len(set(owners))])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("pattern", ["case{}", "pre_{:03}", "phantom_{}00"])
def test_patients_keep_their_parts_as_a_dataset_grows_and_the_shares_hold(pattern, seed):
    def parts(numbers):
        names = [pattern.format(number) for number in numbers]
        return split_patients(group_patients(names, {}, {}), {}, SHARES, seed)

    grown = parts(range(200))
    for numbers in (range(1, 21), range(50, 120), range(0, 200, 3)):
        assert parts(numbers).items() <= grown.items()
    for part in SHARES:
        assert [*grown.values()].count(part) == pytest.approx(30, abs=3)


def test_a_patient_whom_an_earlier_run_trained_on_is_never_held_out():
    patients = group_patients([f"p{p}_{visit}" for p in range(20) for visit in "ab"], {}, {})
    earlier = {f"p{p}_a": "train" for p in range(12)} | {"p12_a": "test", "p0_b": "test"}
    parts = split_patients(patients, {}, SHARES, 0, earlier)
    assert {parts[f"p{p}_b"] for p in range(12)} == {"train"}
    assert (parts["p12_b"], "val" in parts.values()) == ("test", True)
    assert "test" not in split_patients(patients, {}, {"val": 0.1, "test": 0}, 0, earlier).values()
