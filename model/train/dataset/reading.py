"""Reading a dataset's cases: once to check and measure them, and once to fill the cache."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock

import torch

from model.errors import Refused
from model.inference.prepare import prepare, prepare_labels
from model.scans.labels import read_labels
from model.scans.parallel import for_each
from model.scans.read import read_scan
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.train.dataset.cases import Case, Problem
from model.train.dataset.fingerprint import Fingerprint, fingerprint, modality_named
from model.train.dataset.meaning import Meaning
from model.train.patches.cache import Cache
from model.train.run import Plan


def survey(
    cases: Sequence[Case], meaning: Meaning, series: str | None, advance: Callable[[], None]
) -> tuple[dict[str, Fingerprint], list[Problem]]:
    """The fingerprint of every case that can be read, and what is wrong with the others."""
    fingerprints: dict[str, Fingerprint] = {}
    problems: list[Problem] = []

    def look_at(case: Case) -> None:
        def note(path: Path, refusal: Refused) -> None:
            problems.append(Problem(path, str(refusal)))

        scan = labels = None
        try:
            scan = _read_image(case, meaning, series, modality_named(meaning.channels[0]))
        except Refused as refusal:
            note(case.images[0], refusal)
        try:
            labels = _read_label(case, meaning, scan)
        except Refused as refusal:
            note(case.label, refusal)
        try:
            if scan and labels:
                fingerprints[case.name] = fingerprint(scan, labels.voxels, meaning.ignored)
        except Refused as refusal:
            note(case.images[0], refusal)
        advance()

    for_each(look_at, cases)
    return dict(sorted(fingerprints.items())), problems


def fill_cache(
    cache: Cache,
    cases: Sequence[Case],
    meaning: Meaning,
    series: str | None,
    plan: Plan,
    device: torch.device,
    advance: Callable[[], None],
) -> None:
    """Prepares each case with the functions that will prepare a served scan."""
    recipe, one_at_a_time = plan.card.recipe, Lock()

    def store(case: Case) -> None:
        scan = _read_image(case, meaning, series, plan.card.channels[0].modality)
        reorientation, channels, spacing_mm = scan.reoriented(recipe.orientation)
        classes = reorientation.apply(meaning.classes(_read_label(case, meaning, scan).voxels))
        if case.name in plan.validation:
            cache.write_original(case.name, channels, classes, spacing_mm)
        with one_at_a_time:  # threads overlap their reading, but one volume fills a device
            prepared = prepare(channels, spacing_mm, recipe, device)
            resampled = prepare_labels(classes, prepared).cpu().numpy()
            image = prepared.image.half().cpu().numpy()
            del prepared
        cache.write(case.name, image, resampled)
        advance()

    for_each(store, cases)


def _read_image(case: Case, meaning: Meaning, series: str | None, modality: str | None) -> Scan:
    return read_scan(
        case.images, series=series, channels=meaning.channels, modality=modality, in_order=True
    )


def _read_label(case: Case, meaning: Meaning, scan: Scan | None) -> Volume:
    names = meaning.names | ({meaning.ignored: "ignore"} if meaning.ignored else {})
    return read_labels(case.label, scan.volume if scan else None, names or None)
