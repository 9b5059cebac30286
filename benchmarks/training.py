"""A training step, and the batches that feed it. Reads no scan file."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.data import large_ct
from benchmarks.stock import stock_network
from benchmarks.table import Row, timed
from model.inference.recipe import Recipe, ZScore
from model.loading import choose_device
from model.network import BiSegMamba
from model.network.config import Size, Triple, preset_config
from model.train.loop.loss import patch_loss
from model.train.loop.precision import training_mode
from model.train.loop.step import STEPS_BEFORE_CAPTURE, Step
from model.train.patches.batches import Patches
from model.train.patches.cache import Cache
from model.train.run import Augmentation, Objective, Optimisation

BATCH = 2
BATCHES = 20  # enough for each augmentation to be drawn


def rows() -> Iterator[Row]:
    device = choose_device(None)
    torch.backends.cudnn.benchmark = True
    if device.type == "cuda":
        yield _step_row("paper", (128, 128, 128), device)
    else:
        yield _step_row("compact", (64, 96, 96), device)
    yield _batches_row((128, 128, 128), device)


def _seconds(work: Callable[[], torch.Tensor], warm_up: int = 1, repeats: int = 3) -> float:
    """Reading a number from the result waits for the device."""
    for _ in range(warm_up):
        work().sum().item()
    return timed(lambda: work().sum().item(), repeats)


def _step_row(size: Size, window: Triple, device: torch.device) -> Row:
    config, objective = preset_config("carotid", size), Objective(batch_dice=True, plaque_class=2)
    images = torch.randn(BATCH, 1, *window, device=device)
    classes = images[:, 0].clamp(0, 2).byte()

    network = BiSegMamba(config).to(device)
    dtype, stock = training_mode(network, "mixed").dtype, stock_network(network)
    sgd = torch.optim.SGD(stock.parameters(), 0.005, momentum=0.99, nesterov=True, fused=True)
    scaler = torch.amp.GradScaler(device.type, enabled=dtype == torch.float16)

    def stock_step() -> torch.Tensor:
        sgd.zero_grad()
        with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
            logits = stock(images)
        loss = patch_loss(logits, classes, objective)
        scaler.scale(loss).backward()
        scaler.unscale_(sgd)
        torch.nn.utils.clip_grad_norm_(stock.parameters(), 12)
        scaler.step(sgd)
        scaler.update()
        return loss

    baseline = _seconds(stock_step)
    step = Step(network, Optimisation(optimiser="sgd", rate=0.005), objective)
    warm_up = STEPS_BEFORE_CAPTURE + 1 if device.type == "cuda" else 1
    ours = _seconds(lambda: step(images, classes, 0.005), warm_up)
    work = f"training step, carotid {size}, {BATCH} of {'×'.join(map(str, window))}"
    return Row(work, ours, baseline, "stock torch layers under autocast", note=str(dtype))


def _batches_row(window: Triple, device: torch.device) -> Row:
    voxels = large_ct((300, 512, 512)).voxels
    image = (voxels[None] / np.float32(300)).astype(np.float16)
    classes = np.digitize(voxels, [300, 600]).astype(np.uint8)
    settings = Augmentation(rotation_degrees=20, scale=(0.85, 1.25), mirror_axes=(0, 1, 2))
    with TemporaryDirectory() as folder:
        cache = Cache(Path(folder))
        cache.write("case", image, classes)
        recipe = Recipe((1, 1, 1), (ZScore(),), window)
        patches = Patches(cache, ["case"], recipe, settings, BATCH, (0,), device)

        def ours() -> torch.Tensor:
            return sum(images[0, 0, 0] for images, _ in islice(patches.batches(), BATCHES))

        seconds = _seconds(ours, repeats=1)
        baseline = _seconds(_monai_batches(cache, window, device), warm_up=0, repeats=1)
    work = f"reading and augmenting a batch, {BATCH} of {'×'.join(map(str, window))}"
    return Row(work, seconds / BATCHES, baseline / BATCHES, "MONAI transforms, same device")


def _monai_batches(
    cache: Cache, window: Triple, device: torch.device
) -> Callable[[], torch.Tensor]:
    """The authors' way: a fixed, larger crop, which any rotation then fits inside."""
    from monai import transforms as t

    both, crop = ["image", "label"], 193
    augment = t.Compose(
        [
            t.RandAffined(
                both, window, 0.36, [0.35] * 3, scale_range=[0.2] * 3, mode=["bilinear", "nearest"]
            ),
            t.RandGaussianNoised("image", 0.1),
            t.RandGaussianSmoothd("image", (0.5, 1), (0.5, 1), (0.5, 1), prob=0.1),
            t.RandScaleIntensityd("image", 0.25, 0.15),
            t.RandScaleIntensityFixedMeand("image", 0.25, prob=0.15, preserve_range=True),
            t.RandSimulateLowResolutiond("image", 0.125),
            t.RandAdjustContrastd("image", 0.1, (0.7, 1.5), invert_image=True, retain_stats=True),
            t.RandAdjustContrastd("image", 0.3, (0.7, 1.5), retain_stats=True),
            *(t.RandFlipd(both, 0.5, axis) for axis in range(3)),
        ]
    ).set_random_state(0)
    rng, volumes = np.random.default_rng(0), (cache.image("case"), cache.classes("case")[None])

    def patch() -> torch.Tensor:
        box = [slice(at, at + crop) for at in rng.integers(np.subtract(volumes[0].shape[1:], crop))]
        crops = (torch.from_numpy(v[:, *box].copy()).to(device).float() for v in volumes)
        return augment(dict(zip(both, crops, strict=True)))["image"][0, 0]

    return lambda: sum(patch() for _ in range(BATCH * BATCHES))
