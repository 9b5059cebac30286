"""Phantoms on disk, alone or as a dataset that trains as it is."""

import json
from collections.abc import Callable
from pathlib import Path

from model.errors import Refused
from model.phantom.make import LABELS, LOCATOR_LABELS, View, make_phantom
from model.scans.write import write_nifti

LOCATOR_VOXEL_MM = 2


def write_phantoms(
    out: Path,
    seed: int,
    count: int | None = None,
    *,
    view: View = "bifurcations",
    for_locator: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """One phantom, or with `count` an nnU-Net dataset of consecutive seeds. Returns the scans."""
    if seed < 0 or (count is not None and count < 1):
        raise Refused("The seed must be 0 or more, and the count 1 or more.")
    if count is None:
        files = {seed: (out / "scan.nii.gz", out / "labels.nii.gz", out / "truth.json")}
    else:
        files = {
            n: (
                out / f"imagesTr/phantom_{n:04}_0000.nii.gz",
                out / f"labelsTr/phantom_{n:04}.nii.gz",
                out / f"truth/phantom_{n:04}.json",
            )
            for n in range(seed, seed + count)
        }
    manifest = [out / "dataset.json"] if count else []
    for path in (*manifest, *(path for case in files.values() for path in case)):
        if path.exists() and not overwrite:
            raise Refused(f"{path} already exists; choose another folder, or pass --overwrite.")

    for path in files[seed]:
        path.parent.mkdir(parents=True, exist_ok=True)
    if count:  # first, so that an interrupted dataset is still marked synthetic
        manifest[0].write_text(json.dumps(_manifest(seed, count, for_locator), indent=2) + "\n")
    for n, (scan, labels, truth) in files.items():
        phantom = make_phantom(n, view, LOCATOR_VOXEL_MM if for_locator else None)
        write_nifti(phantom.scan, scan, description=f"Synthetic neck CTA, seed {n}")
        mask = phantom.locator_labels if for_locator else phantom.labels
        write_nifti(mask, labels, description=f"Synthetic labels, seed {n}")
        truth.write_text(phantom.truth.model_dump_json(indent=2) + "\n")
        if progress:
            progress(n - seed + 1, len(files))
    return [scan for scan, _, _ in files.values()]


def _manifest(seed: int, count: int, for_locator: bool) -> dict[str, object]:
    subject = "Carotids and their look-alikes" if for_locator else "Carotid vessel and plaque"
    return {
        "name": f"{subject} on synthetic neck CTA",
        "description": f"Synthetic neck CTA phantoms, seeds {seed} to {seed + count - 1}",
        "licence": "Apache-2.0",
        "synthetic": True,
        "channel_names": {"0": "CT"},
        "labels": LOCATOR_LABELS if for_locator else LABELS,
        "numTraining": count,
        "file_ending": ".nii.gz",
    }
