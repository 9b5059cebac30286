"""Matching the scans of an input to the channels of a model, never by guessing."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from model.cases.names import channel_in, places_of, scan_stem, without_channel
from model.errors import Refused
from model.scans.regrid import same_grid
from model.scans.scan import Scan
from model.scans.series import Candidate, choose, several_patients


def read_channels(
    candidates: Sequence[Candidate], names: Sequence[str], series: str | None, in_order: bool
) -> Scan:
    """One scan with a volume for each of `names`, in their order, on the grid of the first.

    A 4D file's volumes are named by `series`, unless they are known to be `in_order`.
    """
    rules = series.split(",") if series else []
    places = places_of(names, rules)
    if len(candidates) == 1 or 0 < len(rules) != len(names):
        scan = choose(candidates, None if places else series).load()
        return _from_one_file(scan, names, places or (range(len(names)) if in_order else None))
    if rules:
        chosen = [choose(candidates, rules[place]) for place in places or range(len(names))]
    else:
        chosen = _by_name_or_index(candidates, names)
    if len(set(chosen)) < len(names):
        raise _unmatched(names)
    if not rules and (several_patients(chosen) or _several_cases(chosen, names)):
        raise Refused(
            "The channels' patient ids or file names belong to different cases; send one case's "
            "channels at a time, or list them in `series` with commas between."
        )

    scans = [candidate.load() for candidate in chosen]
    volumes = []
    for name, scan in zip(names, scans, strict=True):
        volume = same_grid(scan.volume, scans[0].volume)
        if volume is None or len(scan.volumes) > 1:
            raise Refused(f"Channel {name} is not one volume on the grid of channel {names[0]}.")
        volumes.append(volume)
    warnings = tuple(dict.fromkeys(warning for scan in scans for warning in scan.warnings))
    return replace(scans[0], volumes=tuple(volumes), warnings=warnings)


def _from_one_file(scan: Scan, names: Sequence[str], places: Sequence[int] | None) -> Scan:
    if len(scan.volumes) != len(names):
        raise _unmatched(names)
    if places is None:
        raise Refused(
            "A 4D file does not say which of its volumes is which channel; name them in their"
            f" stored order, as in `series` {','.join(names)} (or, in training, --channels)."
        )
    return replace(scan, volumes=tuple(scan.volumes[place] for place in places))


def _by_name_or_index(candidates: Sequence[Candidate], names: Sequence[str]) -> list[Candidate]:
    named = [[c for c in candidates if channel_in(c.description, names) == n] for n in names]
    indexed = [
        [c for c in candidates if re.search(rf"_{index:04}(\.|$)", c.description)]
        for index in range(len(names))
    ]
    complete = [found for found in (named, indexed) if all(len(one) == 1 for one in found)]
    if not complete or complete[0] != complete[-1]:
        raise _unmatched(names)
    return [one for (one,) in complete[0]]


def _several_cases(chosen: Sequence[Candidate], names: Sequence[str]) -> bool:
    """As in p01_t1 with p02_flair: scans aligned to an atlas share one grid, whoever's they are."""
    files = (c.description for c in chosen if c.is_file)
    stems = (scan_stem(Path(file)).casefold() for file in files)
    cases = (without_channel(stem, names) or "" for stem in stems)
    return len({case for case in cases if re.search(r"[^\W\d_].*\d", case)}) > 1


def _unmatched(names: Sequence[str]) -> Refused:
    return Refused(
        f"The model needs {len(names)} channels ({', '.join(names)}): give one scan for each, "
        f"named after its channel, numbered _0000 to _{len(names) - 1:04} in that order, "
        "or listed in `series` with commas between."
    )
