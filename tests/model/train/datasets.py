"""Small labelled datasets, saved without the project's own code."""

import json

import nrrd
import numpy as np
import SimpleITK as sitk
import torch

from model.train.options import Options
from model.train.preparing import plan_run

CPU = torch.device("cpu")


def make_case(seed, shape=(20, 24, 22), spacing_xyz_mm=(1, 1, 1)):
    """A CT with a bright box (label 1) and, behind it, a smaller and dimmer one (label 2)."""
    rng = np.random.default_rng(seed)
    z, y, x = rng.integers(2, 6, 3)
    labels = np.zeros(shape, np.uint8)
    labels[z : z + 10, y : y + 8, x : x + 9] = 1
    labels[z : z + 8, y + 8 : y + 13, x : x + 6] = 2
    voxels = np.array([-100, 400, 120])[labels] + rng.normal(0, 15, shape)
    images = [sitk.GetImageFromArray(array) for array in (voxels.astype(np.int16), labels)]
    for image in images:
        image.SetSpacing(spacing_xyz_mm)
        image.SetOrigin((-10, 20, 30))
    return images


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)


def write_dataset(
    root, count=6, image="images/c{}.nii", label="labels/c{}.nii", about=None, **case
):
    for number in range(count):
        for volume, pattern in zip(make_case(number, **case), (image, label), strict=True):
            save(volume, root / pattern.format(number))
    if about:
        (root / "dataset.json").write_text(json.dumps(about))
    return root


def edit_voxels(path, edit):
    image = sitk.ReadImage(path)
    edited = sitk.GetImageFromArray(edit(sitk.GetArrayFromImage(image)))
    edited.CopyInformation(image)
    save(edited, path)


def write_segments(labels, path, drawn):
    """As 3D Slicer saves them: cropped, and numbered in the order of `drawn` (name to value)."""
    labels = labels[1:-1, 2:, 1:]
    voxels = sitk.GetArrayFromImage(labels)
    header = {
        "space": "left-posterior-superior",
        "space directions": np.diag(labels.GetSpacing()),
        "space origin": np.array(labels.GetOrigin()),
    }
    numbered = np.zeros_like(voxels)
    for index, (name, value) in enumerate(drawn.items()):
        numbered[voxels == value] = index + 1
        fields = {"Name": name, "LabelValue": index + 1, "Layer": 0}
        header |= {f"Segment{index}_{key}": str(field) for key, field in fields.items()}
    path.parent.mkdir(parents=True, exist_ok=True)
    nrrd.write(str(path), numbered.T, header)


def plan_for(root, **options):
    return plan_run(root, Options(**options), CPU)[1]
