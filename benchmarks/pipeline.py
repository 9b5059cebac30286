"""Everything around the network: resampling, and whole scans from the first window to the report.

With a GPU the scan is 600 x 512 x 512 and the network the paper's; without, both are small.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.data import large_ct
from benchmarks.table import Row, timed
from model.card import CAROTID_LABELS, Channel, ModelCard
from model.folder import save_model
from model.inference.predict import predict_labels
from model.inference.prepare import Prepared, prepare
from model.inference.recipe import CtNormalisation, Recipe
from model.inference.restore import restore
from model.inference.windows import place_windows
from model.loading import load_network
from model.network import BiSegMamba
from model.network.config import WINDOWS, preset_config
from model.scans.volume import Volume
from model.scans.write import write_nifti
from model.segmenter import Segmenter

CPU = torch.device("cpu")
CT = CtNormalisation(mean=300, sd=150, low=-100, high=900)


def rows() -> Iterator[Row]:
    yield resampling()
    on_gpu = torch.cuda.is_available()
    scan = large_ct() if on_gpu else large_ct((96, 128, 128))
    recipe = Recipe(scan.spacing_zyx_mm, (CT,), WINDOWS["carotid"] if on_gpu else (64, 64, 64))
    with tempfile.TemporaryDirectory() as scratch:
        segmenter = _stand_in(Path(scratch, "model"), recipe, paper_size=on_gpu)
        segmenter.warm_up()
        yield file_to_report(segmenter, scan, Path(scratch))
        yield from all_windows(segmenter, scan)


def resampling() -> Row:
    """Cubic to the model's grid, and three classes' probabilities back to a mask."""
    from skimage.transform import resize

    scan = large_ct((100, 512, 512))
    recipe = Recipe((0.55, 0.5, 0.5), (CT,), WINDOWS["carotid"], normalise_first=False)
    prepared = prepare([scan.voxels], scan.spacing_zyx_mm, recipe, CPU)
    image = prepared.image[0]
    probabilities = torch.stack([-8 * (image + 0.7), 0 * image, 8 * (image - 1.5)]).softmax(0)
    masks = {}

    def ours() -> None:
        grid = prepare([scan.voxels], scan.spacing_zyx_mm, recipe, CPU).grid
        masks["ours"] = restore([probabilities], grid, CPU).labels

    def nnunet() -> None:
        options = {"mode": "edge", "anti_aliasing": False}
        resize(scan.voxels.astype(float), image.shape, 3, **options)
        back = [resize(p, scan.voxels.shape, 1, **options) for p in probabilities.double().numpy()]
        masks["theirs"] = np.argmax(back, axis=0)

    seconds, baseline = timed(ours), timed(nnunet, repeats=1)
    differing = np.count_nonzero(masks["ours"] != masks["theirs"])
    note = f"{differing} of {scan.voxels.size:,} mask voxels differ"
    work = f"CPU, resampling {_sides(scan)} there and back"
    return Row(work, seconds, baseline, "scikit-image", note=note)


def file_to_report(segmenter: Segmenter, scan: Volume, scratch: Path) -> Row:
    """Stand-in weights label noise, so the scan's arteries are measured and written instead."""
    write_nifti(scan, scratch / "scan.nii.gz")
    arteries = ((scan.voxels > 300) & (scan.voxels < 450)).astype(np.uint8)
    lifelike = {"labels": arteries, "uncertainty": 40 * arteries}
    stages = {}

    def run() -> None:
        predicted = segmenter.predict(segmenter.read(scratch / "scan.nii.gz"))
        prediction = replace(predicted.prediction, **lifelike)
        result = segmenter.finish(replace(predicted, prediction=prediction))
        result.save(scratch / "out", overwrite=True)
        stages.update(result.report.seconds)

    seconds = timed(run)
    note = ", ".join(f"{stage} {taken:.2f}" for stage, taken in stages.items())
    return Row(f"{_sides(scan)} from .nii.gz to written mask and report", seconds, note=note)


def all_windows(segmenter: Segmenter, scan: Volume) -> Iterator[Row]:
    recipe = segmenter.folder.card.recipe
    prepared = prepare([scan.voxels], scan.spacing_zyx_mm, recipe, segmenter.device)
    seconds = timed(lambda: predict_labels(segmenter.engine, prepared, recipe))
    windows = len(place_windows(prepared.grid.shape, recipe))
    work = f"All {windows} windows of {_sides(scan)}, to labels on the host"
    for name, baseline in _monai(segmenter, prepared, recipe):
        yield Row(work, seconds, baseline, name, note=segmenter.engine.describe())


def _stand_in(path: Path, recipe: Recipe, paper_size: bool) -> Segmenter:
    config = preset_config("carotid", "paper" if paper_size else "compact")
    channels = (Channel(name="ct", modality="CT"),)
    card = ModelCard(
        preset="carotid", network=config, recipe=recipe, channels=channels, labels=CAROTID_LABELS
    )
    torch.manual_seed(0)
    save_model(path, card, {k: v.numpy() for k, v in BiSegMamba(config).state_dict().items()})
    return Segmenter.load(path)


def _monai(segmenter: Segmenter, prepared: Prepared, recipe: Recipe) -> Iterator[tuple[str, float]]:
    """Our network on torch's stock layers, inside MONAI's sliding window."""
    from monai.inferers import sliding_window_inference

    from benchmarks.stock import stock_network

    on_gpu = segmenter.device.type == "cuda"
    stock = stock_network(load_network(segmenter.folder)).to(segmenter.device).eval()
    networks = {"eager": stock} | ({"compiled": torch.compile(stock)} if on_gpu else {})
    for name, network in networks.items():

        @torch.inference_mode()
        @torch.autocast(segmenter.device.type, torch.float16, enabled=on_gpu)
        def run(network: torch.nn.Module = network) -> None:
            logits = sliding_window_inference(
                prepared.image[None], recipe.window, 4, network, overlap=0.5, mode="gaussian"
            )
            logits.argmax(1).byte().cpu()

        if on_gpu:
            run()
        yield f"MONAI, stock layers, {name}", timed(run, repeats=1)


def _sides(scan: Volume) -> str:
    return "×".join(map(str, scan.voxels.shape))
