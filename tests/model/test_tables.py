import csv
import io

import pytest

from model.tables import to_csv


def parsed(rows):
    return list(csv.DictReader(io.StringIO(to_csv(rows).decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1"])
def test_text_never_becomes_a_formula(text):
    assert parsed([{text: text}]) == [{f"'{text}": f"'{text}"}]


def test_text_stays_one_cell_where_a_spreadsheet_splits_at_semicolons():
    lines = io.StringIO(to_csv([{"id": "a;=1+1", "n": 2}]).decode(), newline="")
    assert not any(cell.startswith("=") for row in csv.reader(lines, delimiter=";") for cell in row)


def test_rows_with_other_columns_share_one_header():
    assert parsed([{"id": 'a,"b"\n'}, {"id": "c", "ml": 1}]) == [
        {"id": 'a,"b"\n', "ml": ""},
        {"id": "c", "ml": "1"},
    ]


def test_only_a_table_with_accented_letters_has_a_byte_order_mark():
    assert to_csv([{"id": "Müller"}]) == "id\r\nMüller\r\n".encode("utf-8-sig")
    assert to_csv([{"id": "1 × 2 mm³"}]) == "id\r\n1 × 2 mm³\r\n".encode()
