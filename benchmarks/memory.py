"""Memory and time on long scans. Logits are given, so that only the pipeline is measured."""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import torch

from benchmarks.data import large_ct
from benchmarks.pipeline import CPU, CT
from benchmarks.table import Row
from model.inference.engine import Engine
from model.inference.predict import predict_labels, within_memory
from model.inference.prepare import prepare
from model.inference.recipe import Recipe
from model.network import BiSegMamba
from model.network.config import PRESETS, WINDOWS, Preset, Triple

LONG_CTA = (945, 512, 512)
SPACING_MM = (0.6, 0.46, 0.46)  # near the scan's own, so that it is resampled but no smaller
SMALL_GPU_BYTES = 11 * 2**30  # what a 12 GB card leaves beside its context


@dataclass
class GivenLogits:
    logits: torch.Tensor
    batch: int = 1
    device: torch.device = CPU

    def __call__(self, windows: torch.Tensor) -> torch.Tensor:
        return self.logits


def rows() -> Iterator[Row]:
    # A spawned process would inherit this one's peak.
    with ProcessPoolExecutor(1, get_context("forkserver"), max_tasks_per_child=1) as fresh:
        _, peak = fresh.submit(on_host, LONG_CTA, "amos").result()
        yield Row("Peak host memory, 945×512×512 with 16 labels", peak / 1e9, unit="GB")
        short, _ = fresh.submit(on_host, (600, 192, 192), "carotid").result()
        long, _ = fresh.submit(on_host, (6000, 192, 192), "carotid").result()
        yield Row("CPU, the pipeline alone on 6000×192×192", long, 10 * short, "10 × 600 planes")
        if torch.cuda.is_available():
            peak, note = fresh.submit(on_small_gpu).result()
            yield Row("Peak GPU memory, 945×512×512 within 12 GB", peak / 1e9, unit="GB", note=note)


def on_host(shape_zyx: Triple, preset: Preset) -> tuple[float, int]:
    """Seconds, and the process's peak resident bytes."""
    scan, recipe = large_ct(shape_zyx), Recipe(SPACING_MM, (CT,), WINDOWS[preset])
    classes = PRESETS[preset].classes
    engine = GivenLogits(torch.randn(1, *recipe.window, classes))
    started = time.perf_counter()
    prepared = prepare([scan.voxels], scan.spacing_zyx_mm, recipe, CPU)
    predict_labels(engine, prepared, recipe, groups=[[label] for label in range(1, classes)])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.perf_counter() - started, peak * (1 if sys.platform == "darwin" else 1024)


def on_small_gpu() -> tuple[int, str]:
    """With the paper-size carotid network, and torch held to a small card's memory."""
    torch.cuda.set_per_process_memory_fraction(
        min(1.0, SMALL_GPU_BYTES / torch.cuda.mem_get_info()[1])
    )
    scan, recipe = large_ct(LONG_CTA), Recipe(SPACING_MM, (CT,), WINDOWS["carotid"])
    engine = Engine(BiSegMamba(PRESETS["carotid"]), recipe.window, "cuda")

    def work(store: torch.device) -> torch.device:
        predict_labels(engine, prepare([scan.voxels], scan.spacing_zyx_mm, recipe, store), recipe)
        return store

    store = within_memory(engine, work)
    return torch.cuda.max_memory_reserved(), f"{engine.describe()}, blended on {store.type}"
