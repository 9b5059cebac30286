"""Which predicted mask belongs to which true one: by case id, never by position in a list."""

from collections.abc import Collection
from pathlib import Path

from model.cases.case import is_converted
from model.cases.names import VOLUME_SUFFIX, mask_stem
from model.errors import Refused, listed
from model.report.schema import MASK_FILE
from model.report.table import TABLE_FILE
from model.scans.files.sources import walk
from model.tables import read_table


def pair_masks(
    predicted_dir: Path, true_dir: Path, cases: Collection[str] | None
) -> tuple[dict[str, tuple[Path, Path]], list[str]]:
    """Each true case's (predicted, true) files, and the predicted cases that have no true mask."""
    predicted, true = _masks_in(predicted_dir), _masks_in(true_dir)
    if cases is not None:
        if unknown := sorted({*cases} - true.keys()):
            raise Refused(f"{true_dir} has no mask for {listed(unknown)}.")
        if not cases:
            raise Refused("The list of cases to score is empty.")
        true = {case: true[case] for case in cases}
    pairs, missing, folder_of = {}, [], _result_folders(predicted_dir)
    for case, path in true.items():
        # A result is named after its scan, which in an nnU-Net dataset ends in a channel number.
        names = (folder_of.get(name, name) for name in (case, f"{case}_0000"))
        if match := next((predicted.pop(name) for name in names if name in predicted), None):
            pairs[case] = match, path
        else:
            missing.append(case)
    if missing:
        raise Refused(
            f"{predicted_dir} has no prediction for {listed(missing)}; to score only some cases,"
            " list them with --cases."
        )
    return pairs, list(predicted) if cases is None else []


def _result_folders(out: Path) -> dict[str, str]:
    """By id, from the table of `bisegmamba segment`: not every id can be a folder's name."""
    file, columns = out / TABLE_FILE, {"id": (), "folder": ()}
    table = read_table(file, columns, required=columns) if file.exists() else None
    if table is None:
        return {}
    return {row["id"]: row["folder"] for row in table.rows.values() if row.get("folder")}


def _masks_in(folder: Path) -> dict[str, Path]:
    """`CASE.nii.gz` and the like, or `CASE/mask.nii.gz` as `bisegmamba segment` writes it."""
    if not folder.is_dir():
        raise Refused(f"There is no folder {folder}.")
    masks: dict[str, Path] = {}
    for path in sorted(walk(folder)):
        relative = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in relative.parts)
        if hidden or not VOLUME_SUFFIX.search(path.name) or is_converted(path):
            continue
        if path.name == MASK_FILE:
            case = relative.parent.as_posix()
        elif path.with_name(MASK_FILE).exists():
            continue  # the rest of a result
        else:
            case = (relative.parent / mask_stem(path)).as_posix()
        if masks.setdefault(case, path) != path:
            raise Refused(f"{folder} has two masks for {case}: {masks[case].name} and {path.name}.")
    if not masks:
        raise Refused(f"{folder} holds no NIfTI, NRRD or MetaImage masks.")
    return masks
