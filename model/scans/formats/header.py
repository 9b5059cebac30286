"""The header of a volume file, whichever its format."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from model.scans.damage import refusing_damage
from model.scans.files.entry import Entry
from model.scans.formats.image import ImageFile
from model.scans.regrid import check_affine

# Each is read by the module of its name, which is imported only when a file needs it.
VOLUME_KINDS = {"nifti": "NIfTI", "nrrd": "NRRD", "metaimage": "MetaImage"}


def read_header(entry: Entry, entries: Sequence[Entry]) -> ImageFile:
    """A detached header finds its data among `entries`."""
    reader = import_module(f"model.scans.formats.{entry.kind}")
    with refusing_damage(f"The {VOLUME_KINDS[entry.kind]} file"), np.errstate(all="ignore"):
        image: ImageFile = reader.parse(entry, entries)
    check_affine(image.affine)
    return image
