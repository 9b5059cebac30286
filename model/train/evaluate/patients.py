"""Which of the scored cases are one patient's, since intervals resample patients."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from model.cases.patients import group_patients
from model.errors import Refused, listed
from model.tables import read_table

COLUMNS = {"id": ("case", "caseid"), "patient": ("patientid", "subject", "subjectid")}


def number_patients(
    cases: Sequence[str], given: Path | None, nearby: Sequence[Path]
) -> dict[str, int]:
    """From the `given` table, else the first `nearby` one that tells, else the cases' names."""
    if given:
        known = _listed_in(given, cases)
        if missing := [case for case in cases if case not in known]:
            raise Refused(
                f"The columns `case` and `patient` of {given} give no patient for"
                f" {listed(missing)}."
            )
    else:
        known = {}
        for file in filter(Path.is_file, nearby):
            with suppress(Refused):  # it may be a table of something else
                known = known or _listed_in(file, cases)
    patients = group_patients(cases, known, {}, strict=False)
    numbers = {patient: n for n, patient in enumerate(dict.fromkeys(patients.values()), 1)}
    return {case: numbers[patient] for case, patient in patients.items()}


def _listed_in(file: Path, cases: Sequence[str]) -> dict[str, str]:
    table = read_table(file, COLUMNS, required=COLUMNS)
    told = {
        row.get("id", "").removeprefix("'").casefold(): row.get("patient", "").casefold()
        for row in (table.rows.values() if table else ())
    }
    return {case: patient for case in cases if (patient := told.get(case.casefold()))}
