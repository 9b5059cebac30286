"""What a model's card says of its data and its parent. It names no case."""

from hashlib import sha256
from typing import Any

from model.card import Parent, TrainingData
from model.folder import ModelFolder
from model.train.dataset.load import Dataset
from model.train.dataset.splitting import SPLITS
from model.train.options import Options


def provenance(
    dataset: Dataset, options: Options, parent: ModelFolder | None, ranges: dict[str, Any]
) -> dict[str, Any]:
    """Fields of the card. `ranges` are those of the scans' spacings and sizes."""
    about, scheme = dataset.description, dataset.scheme
    licences = (about.licence, parent.card.licence if parent else None)
    # `evaluate` finds a dataset.json by itself, and assumes the model's own numbering.
    said_elsewhere = about.labels and not options.labels and scheme.names == scheme.labels
    return {
        "description": about.name or "",
        "training_data": TrainingData(
            description=about.description or "",
            credit=about.reference or "",
            cases=len(dataset.names("train")),
            labels=scheme.stored() if scheme.numbered and not said_elsewhere else None,
            scans=_digests(dataset, parent),
            sha256=_fingerprint(dataset),
            **ranges,
        ),
        "parent": parent and Parent(name=parent.name, sha256=parent.weights_sha256),
        "licence": "; ".join(dict.fromkeys(filter(None, licences))),
        "synthetic": bool(parent and parent.card.synthetic)
        if about.synthetic is None
        else about.synthetic,
    }


def _fingerprint(dataset: Dataset) -> str:
    """It does not depend on the cases' names, order or file format."""
    cases = sorted(
        f"{part} {dataset.folds.get(name)} {one.digest} {one.labels_digest}"
        f" {[f'{mm:.3f}' for mm in one.spacing_mm]}"
        for name, one in dataset.fingerprints.items()
        if (part := dataset.splits[name]) != "test"
    )
    return sha256("\n".join(cases).encode()).hexdigest()


def _digests(dataset: Dataset, parent: ModelFolder | None) -> dict[str, str]:
    """With the parent's, since what it has seen stays in the weights."""
    parts: dict[str, str] = {}
    for part in SPLITS:
        inherited = parent.card.training_data.scans.get(part, "").split() if parent else []
        own = (dataset.fingerprints.get(name) for name in dataset.names(part))
        parts |= dict.fromkeys([*inherited, *(one.digest for one in own if one)], part)
    found = {part: sorted(digest for digest in parts if parts[digest] == part) for part in SPLITS}
    return {part: " ".join(digests) for part, digests in found.items() if digests}
