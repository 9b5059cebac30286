"""The one path that a scan takes: read, prepare, predict, restore, measure."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from operator import le
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from model import __version__
from model.clean_up.masks import clean
from model.folder import ModelFolder, find_model
from model.inference.engine import Engine
from model.inference.predict import predict_labels, predict_sparsely, within_memory
from model.inference.prepare import prepare
from model.inference.restore import Prediction
from model.inference.shifted import shifted_windows
from model.inference.sliding import part_of
from model.kernels.backend import scan_backend
from model.loading import choose_device, load_network
from model.model_input import Source, load_scan
from model.report.measure import add_ranges, measure
from model.report.schema import Inference
from model.results.result import Result
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.suitability import check_modality, check_not_a_mask, check_values

# Hears the stage's name and the share of the whole job that is done. It may raise, to cancel.
Progress = Callable[[str, float], None]

STAGE_STARTS = {"read": 0.0, "prepare": 0.05, "predict": 0.1, "measure": 0.95}
_SHIFTED_WINDOWS_START = 0.85

Labels = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Loaded:
    scan: Scan
    seconds: dict[str, float]


@dataclass(frozen=True, eq=False)
class Predicted(Loaded):
    prediction: Prediction  # in the scan's own axes
    shifted_labels: Labels | None = None  # a carotid mask again, from windows placed otherwise
    inference: Inference | None = None


class Segmenter:
    """A model on its device. Threads may share one: they take turns at `predict`."""

    def __init__(self, folder: ModelFolder, device: str | torch.device | None = None) -> None:
        self.folder = folder
        self.device = choose_device(device)
        network = load_network(folder)
        self.weights_sha256 = folder.weights_sha256  # now, in case they are replaced later
        self.engine = Engine(network, folder.card.recipe.window, self.device)
        self.locator = None
        if folder.locator:
            from model.locator import Locator  # it loads SciPy, which other models are spared

            self.locator = Locator(folder.locator, self.device)
            _ = folder.locator.weights_sha256  # likewise
        self._engine_lock = threading.Lock()

    @classmethod
    def load(
        cls,
        name_or_dir: str | Path,
        *,
        models_dir: str | Path | None = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """Opens an installed or bundled model by name, or any model by its folder."""
        return cls(find_model(name_or_dir, Path(models_dir) if models_dir else None), device)

    def warm_up(self) -> None:
        """Does now what would slow the first scan."""
        with self._engine_lock:
            within_memory(self.engine, lambda _: self.engine.warm_up())
            if self.locator:
                self.locator.engine.warm_up()

    def segment(
        self,
        scan: "Source | Sequence[Source]",
        *,
        series: str | None = None,
        progress: Progress | None = None,
        exhaustive: bool = False,
    ) -> Result:
        """`scan` is a file, folder, archive or SimpleITK image, or several that make one scan.

        An `exhaustive` prediction runs every window, even where nothing is found.
        """
        loaded = self.read(scan, series=series, progress=progress)
        return self.finish(self.predict(loaded, progress, exhaustive=exhaustive), progress)

    def read(
        self,
        scan: "Source | Sequence[Source]",
        *,
        series: str | None = None,
        progress: Progress | None = None,
    ) -> Loaded:
        seconds: dict[str, float] = {}
        with _stage("read", seconds, progress):
            loaded = load_scan(scan, self.folder.card, series)
            check_modality(loaded, self.folder.card)
            check_not_a_mask(loaded)
            check_values(loaded, self.folder.card)
        return Loaded(loaded, seconds)

    def predict(
        self, loaded: Loaded, progress: Progress | None = None, *, exhaustive: bool = False
    ) -> Predicted:
        """The only step that uses the device."""
        scan, seconds, card = loaded.scan, dict(loaded.seconds), self.folder.card
        recipe, groups = card.recipe, list(card.class_groups.values())
        reorientation, channels, spacing_mm = scan.reoriented(recipe.orientation)
        heard = progress and partial(progress, "predict")

        def attempt(store: torch.device) -> tuple[Prediction, Labels | None]:
            with _stage("prepare", seconds, progress):
                prepared = prepare(channels, spacing_mm, recipe, store)
            with _stage("predict", seconds, progress):
                located = self.locator.find(scan, store) if self.locator else None
                windows = part_of(heard, STAGE_STARTS["predict"], _SHIFTED_WINDOWS_START)
                if exhaustive:
                    found = predict_labels(self.engine, prepared, recipe, windows, groups)
                else:
                    guide = (
                        self.locator.guide(located, prepared.grid, spacing_mm)
                        if self.locator
                        else None
                    )
                    found = predict_sparsely(self.engine, prepared, recipe, windows, groups, guide)
                clean(found, card, spacing_mm, located)
                if not card.is_carotid:
                    return found, None
                if all(map(le, prepared.grid.shape, recipe.window)):  # no window can be shifted
                    return found, reorientation.undo(found.labels)
                shifted = shifted_windows(found.labels, spacing_mm, prepared.grid, recipe)
                windows = part_of(heard, _SHIFTED_WINDOWS_START, STAGE_STARTS["measure"])
                again = predict_labels(self.engine, prepared, recipe, windows, groups, shifted)
                clean(again, card, spacing_mm, located)
                return found, reorientation.undo(again.labels)

        with self._engine_lock:
            reoriented, shifted = within_memory(self.engine, attempt)
        labels, uncertainty = (
            reorientation.undo(reoriented.labels),
            reorientation.undo(reoriented.uncertainty),
        )
        prediction = replace(reoriented, labels=labels, uncertainty=uncertainty)
        return Predicted(scan, seconds, prediction, shifted, self._describe(exhaustive))

    def finish(self, predicted: Predicted, progress: Progress | None = None) -> Result:
        scan, prediction, seconds = predicted.scan, predicted.prediction, dict(predicted.seconds)
        with _stage("measure", seconds, progress):
            voxels, values = np.ascontiguousarray(prediction.labels), self.folder.card.class_values
            if values != list(range(len(values))):
                voxels = np.array(values, np.min_scalar_type(values[-1]))[voxels]
            mask = Volume(voxels, scan.volume.affine)
            shifted = predicted.shifted_labels
            second = None if shifted is None else Volume(np.ascontiguousarray(shifted), mask.affine)
            report = measure(mask, scan, self.folder, shifted=second)
            add_ranges(report, prediction.ranges, mask.voxel_ml)
        report.seconds, report.inference = seconds, predicted.inference
        return Result(report, scan, mask, Volume(prediction.uncertainty, mask.affine))

    def _describe(self, exhaustive: bool) -> Inference:
        locator, card = self.folder.locator, self.folder.card
        return Inference(
            software_version=__version__,
            torch_version=str(torch.__version__),
            device=self.engine.describe(),
            scan_backend=scan_backend(),
            exhaustive=exhaustive,
            locator_sha256=locator.weights_sha256 if locator else None,
            model_settings=card.model_dump(mode="json", include={"recipe", "clean_up"}),
        )


@contextmanager
def _stage(name: str, seconds: dict[str, float], progress: Progress | None) -> Iterator[None]:
    if progress:
        progress(name, STAGE_STARTS[name])
    started = time.perf_counter()
    yield
    seconds[name] = round(time.perf_counter() - started, 3)
