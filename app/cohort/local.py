"""Segments on this machine. While one scan has the device, others are read and written."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING

from app.cohort.backend import Model, Progress
from app.cohort.faults import Stopped
from model.cases.case import Case
from model.errors import Refused
from model.folder import default_model, find_model
from model.kernels import ScanBackend
from model.pipeline import DEVICE, STAGES, WRITING, Pipeline
from model.scans.scan import Scan

if TYPE_CHECKING:
    from model.segmenter import Segmenter


class Local:
    cases_at_once = len(STAGES)

    def __init__(
        self,
        model: str | None,
        models_dir: Path | None,
        device: str | None,
        scan_backend: ScanBackend,
        exhaustive: bool = False,
    ) -> None:
        self._folder = folder = find_model(model or default_model(models_dir), models_dir)
        channels = folder.card.channel_names
        self.model = Model(folder.name, folder.weights_sha256, channels, folder.card.synthetic)
        self._device, self._scan_backend, self._exhaustive = device, scan_backend, exhaustive
        self._segmenter: Segmenter | None = None
        self._loading = threading.Lock()
        self._pipeline = Pipeline()

    def segment(self, case: Case, folder: Path, progress: Progress) -> Scan:
        progress("load", 0)
        segmenter = self._load()
        with self._pipeline.enter() as slot:
            loaded = segmenter.read(case.sources, series=case.series, progress=progress)
            progress("wait", 0.05)
            slot.move_to(DEVICE)
            predicted = segmenter.predict(loaded, progress, exhaustive=self._exhaustive)
            slot.move_to(WRITING)
            result = segmenter.finish(predicted, progress)
            result.save(folder)
        return result.scan

    def _load(self) -> "Segmenter":
        """On first use, so that a rerun with nothing to do never imports torch."""
        with self._loading:
            if self._segmenter is None:
                from model.kernels.backend import use_scan_backend
                from model.segmenter import Segmenter

                use_scan_backend(self._scan_backend)
                try:
                    self._segmenter = Segmenter(self._folder, self._device)
                except Refused as refusal:
                    raise Stopped(str(refusal)) from refusal
            return self._segmenter
