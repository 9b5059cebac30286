"""Which predicted mask belongs to which true one."""

from collections.abc import Collection, Sequence
from pathlib import Path

from model.cases.match import (
    Matches,
    Named,
    ending,
    join_structures,
    masks_in,
    match_labels,
    path_of,
)
from model.cases.names import IMAGE_WORDS, masks_among, words_of
from model.errors import Refused, listed
from model.report.table import TABLE_FILE
from model.scans.labels import MaskFiles
from model.tables import read_table

# A prediction is named after its scan, so its name may say this much more than the true mask's.
_SAYS_NOTHING = IMAGE_WORDS | {"0000", "ct", "cta", "mr", "mri", "pred", "predicted", "prediction"}


def predictions_in(folder: Path) -> list[Named]:
    """The results of `bisegmamba segment` go by their ids, since not every id can name a folder."""
    file, columns = folder / TABLE_FILE, {"id": (), "folder": ()}
    table = read_table(file, columns, required=columns) if file.exists() else None
    rows = table.rows.values() if table else ()
    ids = {row["folder"]: row["id"].removeprefix("'") for row in rows if row.get("folder")}
    return [(ids.get(name, name), path) for name, path in _masks_in(folder)]


def pair_masks(
    predictions: Sequence[Named],
    predicted_dir: Path,
    true_dir: Path,
    cases: Collection[str] | None,
    names: Collection[str],
) -> tuple[dict[str, tuple[MaskFiles, MaskFiles]], list[str]]:
    """Each true case's (predicted, true) masks, and the predicted cases that have no true mask."""
    predicted: dict[str, MaskFiles] = dict(join_structures(predictions, names))
    joined = {
        path for own in predicted.values() if not isinstance(own, Path) for path in own.values()
    }
    for name, path in predictions:
        if path not in joined and predicted.setdefault(name, path) != path:
            raise Refused(f"{predicted_dir} has two masks for {name}, one of them {path.name}.")
    matches = _match(predicted, _masks_in(true_dir), true_dir, names)
    if cases is not None:
        if unknown := sorted({*cases} - matches.masks.keys()):
            raise Refused(f"{true_dir} has no mask for {listed(unknown)}.")
        if not cases:
            raise Refused("The list of cases to score is empty.")

    pairs: dict[str, tuple[MaskFiles, MaskFiles]] = {}
    missing = []
    for case in sorted(matches.masks) if cases is None else dict.fromkeys(cases):
        if scan := _own_scan(case, matches):
            pairs[case] = predicted.pop(scan), matches.masks[case]
        else:
            missing.append(case)
    if missing:
        raise Refused(
            f"{predicted_dir} has no prediction for {listed(missing)}; to score only some cases,"
            " list them with --cases."
        )
    return pairs, list(predicted) if cases is None else []


def masks_of_scans(
    ids: Collection[str], folder: Path, names: Collection[str]
) -> tuple[dict[str, MaskFiles], list[str]]:
    """The masks in `folder` by the id of their scan, and the names of those that have no scan."""
    matches = _match(ids, predictions_in(folder), folder, names)
    scans = {case: _own_scan(case, matches) for case in matches.masks}
    masks: dict[str, MaskFiles] = {s: matches.masks[case] for case, s in scans.items() if s}
    return masks, [case for case, scan in scans.items() if not scan]


def _match(
    ids: Collection[str], files: list[Named], folder: Path, names: Collection[str]
) -> Matches:
    matches = match_labels(ids, _without_scans(files, folder, names), names)
    for name, path in matches.repeated:
        first = path_of(matches.masks[name])
        raise Refused(f"{folder} has two masks for {name}: {first.name} and {path.name}.")
    return matches


def _own_scan(case: str, matches: Matches) -> str | None:
    """Never another visit's, whose name only begins with the case's."""
    rests = {scan: words_of(ending(scan, case)) for scan in matches.scans[case]}
    fitting = [scan for scan, rest in rests.items() if _SAYS_NOTHING.issuperset(rest)]
    return min(fitting, key=lambda scan: len(rests[scan]), default=None)


def _without_scans(files: list[Named], folder: Path, names: Collection[str]) -> list[Named]:
    """A dataset's scans may lie beside their masks, which are then named as masks or structures."""
    marked = masks_among([path.relative_to(folder).as_posix() for _, path in files])
    masks = {folder / file for file in marked}
    masks.update(path for own in join_structures(files, names).values() for path in own.values())
    others = [name for name, path in files if path not in masks]
    matches = match_labels(others, [file for file in files if file[1] in masks], names)
    scans = {
        scan
        for case, own in matches.scans.items()
        for scan in own
        if _SAYS_NOTHING.issuperset(words_of(ending(scan, case)))
    }
    return [(name, path) for name, path in files if path in masks or name not in scans]


def _masks_in(folder: Path) -> list[Named]:
    if not folder.is_dir():
        raise Refused(f"There is no folder {folder}.")
    if masks := masks_in(folder):
        return masks
    raise Refused(f"{folder} holds no NIfTI, NRRD, MetaImage or DICOM masks.")
