"""`serve --demo`: the phantom-trained model, and a phantom to try it on."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from worker.jobs.store import JobStore

SAMPLE_SEED = 909_808  # a clear scan with both sides graded, on which the model was not trained


def sample_path(store: JobStore) -> Path:
    return store.root / "demo-phantom.nii.gz"


def make_sample(store: JobStore) -> Path:
    """In a child process, which takes its memory with it."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_write_phantom, sample_path(store)).result()
    return sample_path(store)


def _write_phantom(path: Path) -> None:
    from model.phantom.make import make_phantom
    from model.scans.write import write_nifti

    write_nifti(make_phantom(SAMPLE_SEED).scan, path, description="synthetic phantom")
