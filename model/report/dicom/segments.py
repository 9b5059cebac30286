"""Which segments a mask becomes, and their codes. The SEG and the SR agree through this."""

import re
from dataclasses import dataclass

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from model.report.schema import Report

PRODUCT = "BiSegMamba"
SIDES = {"left": codes.SCT.Left, "right": codes.SCT.Right, "unknown_side": None}

_CAROTID_CODES = {
    1: (codes.SCT.AnatomicalStructure, codes.SCT.LumenOfArtery),
    2: (codes.SCT.MorphologicallyAbnormalStructure, codes.SCT.Atheroma),
}


@dataclass(frozen=True)
class Segment:
    number: int
    name: str
    label: int  # its value in the mask
    part: str | None  # of a carotid mask: one of SIDES, or "other"
    category: Code
    type: Code
    volume_ml: float | None  # None for the plaque of a side whose figures are withheld


def segments_of(report: Report) -> list[Segment]:
    """One for each label, or for a carotid mask one for each side and tissue that it holds."""
    labels = sorted(report.model.labels.items())
    if report.carotid is None:
        tissue = codes.SCT.Tissue
        return [
            Segment(number, name, label, None, tissue, tissue, report.volumes_ml[name])
            for number, (label, name) in enumerate(labels, 1)
        ]

    carotid = report.carotid
    sides = {part: side for part in SIDES if (side := getattr(carotid, part))}
    volumes_ml = {part: (s.lumen_volume_ml, s.plaque_volume_ml) for part, s in sides.items()}
    other_ml = (carotid.other_lumen_volume_ml, carotid.other_plaque_volume_ml)
    if any(other_ml) or not sides:
        volumes_ml["other"] = other_ml
    found = [
        (part, *label, ml)
        for part, mls in volumes_ml.items()
        for label, ml in zip(labels, mls, strict=True)
    ]
    return [
        Segment(number, f"{part.replace('_', ' ')} {name}", label, part, *_CAROTID_CODES[label], ml)
        for number, (part, label, name, ml) in enumerate(found, 1)
    ]


def title(report: Report) -> str:
    """What an archive lists the series as."""
    mark = "SYNTHETIC MODEL" if report.model.synthetic else "Research only"
    corrected = f", corrected ({report.correction.revision})" if report.correction else ""
    return short_text(f"{mark}{corrected}: {PRODUCT} {report.model.name}")


def reader_name(report: Report) -> str | None:
    """As a DICOM person name of one component, since nobody knows which part is the family's."""
    reader = report.correction and report.correction.reader
    return f"{short_text(re.sub('[=^]', ' ', reader), 63)}^" if reader else None


def short_text(text: str, most_bytes: int = 64) -> str:
    """As a DICOM long string, which is 64 bytes of one line without backslashes."""
    return " ".join(text.replace("\\", "/").split()).encode()[:most_bytes].decode(errors="ignore")
