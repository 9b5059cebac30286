"""Reads every case of a dataset once, to check it and to take its fingerprint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from model.cases.case import Case
from model.cases.match import path_of
from model.errors import Refused
from model.labels import LabelScheme
from model.scans.labels import MaskFiles, read_labels
from model.scans.masks.segments import NeedsGrid
from model.scans.parallel import for_each
from model.scans.read import read_scan
from model.scans.scan import Scan
from model.scans.values import is_label_map
from model.train.dataset.fingerprint import Fingerprint, fingerprint, modality_named
from model.train.dataset.problem import Problem


@dataclass(frozen=True)
class Channels:
    names: tuple[str, ...]
    given: bool  # by the user, who has thereby said the order of a 4D file's volumes too

    def read(self, case: Case, modality: str | None) -> Scan:
        return read_scan(
            case.sources,
            series=case.series,
            channels=self.names,
            modality=modality,
            in_order=self.given,
        )


def survey(
    cases: Sequence[Case],
    masks: Mapping[str, MaskFiles],
    channels: Channels,
    scheme: LabelScheme,
    advance: Callable[[], None],
) -> tuple[dict[str, Fingerprint], list[Problem]]:
    """The fingerprint of every case that can be read, and what is wrong with the others."""
    fingerprints: dict[str, Fingerprint] = {}
    problems: list[Problem] = []
    modalities = [modality_named(name) for name in channels.names]

    def look_at(case: Case) -> None:
        scan = labels = None
        try:
            scan = channels.read(case, modalities[0])
            if not channels.given and any(is_label_map(one.voxels) for one in scan.volumes):
                raise Refused("One of its images is a mask; move it, or name it in --channels.")
        except Refused as refusal:
            problems.append(Problem(case.path, str(refusal)))
        try:
            labels = read_labels(masks[case.id], scan, scheme)
        except NeedsGrid:
            pass  # its scan's problem has been noted
        except Refused as refusal:
            problems.append(Problem(path_of(masks[case.id]), str(refusal)))
        try:
            if scan and labels:
                fingerprints[case.id] = fingerprint(scan, labels.voxels, scheme.ignored, modalities)
        except Refused as refusal:
            problems.append(Problem(case.path, str(refusal)))
        advance()

    for_each(look_at, cases)
    return dict(sorted(fingerprints.items())), problems
