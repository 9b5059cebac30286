"""Which mask in a result folder of `segment` is the model's, and which is its reader's."""

import hashlib
from pathlib import Path

from model.errors import Refused
from model.report.schema import MASK_FILE
from model.results.decision import Decision
from model.results.exports import EXPORTS
from model.results.record import RECORD_FILE, Record, holds_results
from model.results.saved import PREDICTED_MASK_FILE
from model.schemas import read_json, refusing_invalid

SEG_NRRD_FILE = EXPORTS["seg_nrrd"].filename
DECISION_FILE = "review.json"


def changed_masks(folder: Path, record: Record) -> dict[str, str]:
    """The SHA-256 of each mask file that is no longer as it was written."""
    names = [name for name in (MASK_FILE, SEG_NRRD_FILE) if (folder / name).exists()]
    now = {name: file_sha256(folder / name) for name in names}
    return {name: sha256 for name, sha256 in now.items() if sha256 != record.written.get(name)}


def edited_mask(folder: Path, record: Record) -> str | None:
    edited = list(changed_masks(folder, record))
    if len(edited) > 1:
        raise Refused(f"Both {' and '.join(edited)} in {folder} were edited; move one away.")
    return edited[0] if edited else None


def as_predicted(mask: Path) -> Path:
    """For a result's mask, the model's own even if it has been edited. Any other stays."""
    if not (record := _record_of(mask)) or file_sha256(mask) == record.written.get(MASK_FILE):
        return mask
    if not (kept := mask.with_name(PREDICTED_MASK_FILE)).exists():
        raise Refused(
            f"{mask} was edited, and the release that wrote it kept no copy of the model's mask;"
            " segment its scan again into another folder."
        )
    return kept


def as_corrected(mask: Path) -> Path:
    """For a result's mask, the file that its reader edited, if there is one. Any other stays."""
    record = _record_of(mask)
    return mask.with_name((record and edited_mask(mask.parent, record)) or mask.name)


def read_decision(folder: Path) -> Decision:
    if not (file := folder / DECISION_FILE).exists():
        return Decision()
    with refusing_invalid(file):
        return Decision.model_validate(read_json(file))


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record_of(mask: Path) -> Record | None:
    if mask.name == MASK_FILE and holds_results(mask.parent):
        return Record.load(mask.with_name(RECORD_FILE), remedy="move its folder away")
    return None
