import pytest

from model.cases.lists import read_list
from model.errors import Refused

CLEAN = "id,path,series\n007,Müller/a.nii.gz,3\nb,b,\n"


def read(tmp_path, content, several_channels=False):
    (tmp_path / "list.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_list(tmp_path / "list.csv", "cta", several_channels=several_channels)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nOur cohort, 2020;;\n;;\n" + CLEAN.replace(",", ";") + ";;\n\n",
        'Notes, Series , File path,Case ID\n"x, y",3.0,"""Müller\\a.nii.gz""", 007 \n,,b,b',
    ],
)
def test_a_list_reads_the_same_however_a_spreadsheet_saved_it(tmp_path, content):
    (tmp_path / "Müller").mkdir()
    (tmp_path / "Müller/a.nii.gz").touch()
    assert [(case.id, case.sources, case.series) for case in read(tmp_path, content)] == [
        ("007", (tmp_path / "Müller/a.nii.gz",), "3"),
        ("b", (tmp_path / "b",), "cta"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.nii.gz\nb.nii.gz\n", "no header row with a 'path'"),
        ("id,path\n", "lists no scans"),
        ("id,path\n1,a\n1,b\n", "Line 3 of list.csv repeats '1'"),
        ("path,series\na,1\na,2\n", "Line 3 of list.csv repeats 'a'"),
        ("id,file,folder\n1,a,b\n", "several columns that could be 'path'"),
        ("id,path\n1,a,b\n", "Line 2 of list.csv has more cells"),
    ],
)
def test_an_ambiguous_list_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(Refused, match=cause):
        read(tmp_path, content)


def test_rows_with_one_id_are_the_channels_of_one_scan(tmp_path):
    (case,) = read(tmp_path, "id,path\n1,t1.nii\n1,t2.nii\n", several_channels=True)
    assert [path.name for path in case.sources] == ["t1.nii", "t2.nii"]


@pytest.mark.parametrize("column", ["id", "path", "series"])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [("shift_jis", "山田"), ("cp1250", "Dvořák"), ("mac_roman", "Müller"), ("cp1251", "Иванов")],
)
def test_another_code_page_is_never_misread(tmp_path, column, encoding, name):
    row = {"id": "1", "path": "a", "series": "2", column: name}
    (tmp_path / row["path"]).touch()
    with pytest.raises(Refused, match="save it as CSV UTF-8"):
        read(tmp_path, f"{','.join(row)}\n{','.join(row.values())}\n".encode(encoding))


def test_letters_in_other_columns_do_not_matter(tmp_path):
    (case,) = read(tmp_path, "id,path,notes\n1,a,Dvořák\n".encode("cp1250"))
    assert case.id == "1"
