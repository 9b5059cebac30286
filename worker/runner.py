"""The one job function, which the embedded worker and the Celery task both call."""

import os
from dataclasses import asdict
from functools import partial

import structlog

from model.errors import Refused
from model.pipeline import DEVICE, WRITING, Pipeline, Slot
from model.scans.scan import ScanFile
from model.scans.series import SeveralSeries
from worker.catalogue import named_model
from worker.device import Device, is_out_of_memory
from worker.jobs import states
from worker.jobs.disk import is_disk_full
from worker.jobs.heartbeat import read_beat
from worker.jobs.record import DISK_FULL, Job, Problem
from worker.jobs.store import JobStore
from worker.jobs.workspace import Workspace
from worker.logs import without_message
from worker.settings import WorkerSettings
from worker.watchdog import LeaseLost, Watchdog

# These see no header and no file name, so their error messages may be logged.
VOXEL_STAGES = ("load model", "prepare", "predict")

log = structlog.get_logger(__name__)


class Runner:
    def __init__(
        self,
        store: JobStore,
        workspace: Workspace,
        watchdog: Watchdog,
        device: Device,
        settings: WorkerSettings,
    ) -> None:
        self._store, self._workspace, self._watchdog = store, workspace, watchdog
        self._device, self._settings = device, settings
        self._pipeline = Pipeline()

    def run(self, job_id: str) -> bool:
        """Takes the job to its end and returns True, or returns False if it could not be had."""
        with structlog.contextvars.bound_contextvars(job=job_id):
            try:
                with self._pipeline.enter() as slot, self._watchdog.claim(job_id) as job:
                    if job:
                        self._attempt(job, slot)
                    return job is not None
            except OSError as error:
                log.error("job's record cannot be written; the sweep will retry", error=str(error))
                return False

    def _attempt(self, job: Job, slot: Slot) -> None:
        if job.crashes:
            slot.run_exclusively()  # if it kills this worker too, no other job takes the blame
        try:
            self._segment_within_memory(job, slot)
        except LeaseLost:
            log.info("stopped")
        except Exception as error:
            states.fail(self._store, job, _explain(error) or self._investigate(job, error))

    def _investigate(self, job: Job, error: Exception) -> Problem:
        if beat := read_beat(self._store.heartbeat(job)):  # else its files were erased under it
            detail = {"error": str(error)} if beat.stage in VOXEL_STAGES else {}
            log.error("unexpected error", stage=beat.stage, trace=without_message(error), **detail)
        if self._device.is_broken_by(error):
            log.error("the GPU cannot be used any more; restarting")
            os._exit(1)  # the sweep requeues every job that this worker had
        message = "The scan could not be segmented; the worker's log has the cause, under this job."
        return Problem(code="internal_error", message=message)

    def _segment_within_memory(self, job: Job, slot: Slot) -> None:
        """The engine has already shrunk its batch; what is left to free is the other models."""
        try:
            return self._segment(job, slot)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        log.warning("out of memory; retrying alone")
        slot.leave()
        with self._pipeline.enter() as alone:
            alone.run_exclusively()
            self._device.unload_all()
            return self._segment(job, alone)

    def _segment(self, job: Job, slot: Slot) -> None:
        progress = partial(self._watchdog.report, job)

        def wait_for_device() -> None:
            progress("load model", 0)
            slot.reach(DEVICE)

        folder = named_model(job.model, self._settings.models_dir)
        segmenter = self._device.segmenter(folder, before_loading=wait_for_device)
        files = [ScanFile(path, name) for path, name in self._store.inputs(job.id)]
        scan = segmenter.read(files, series=job.series, progress=progress)
        slot.move_to(DEVICE)
        prediction = segmenter.predict(scan, progress, exhaustive=self._settings.exhaustive)
        slot.move_to(WRITING)
        result = segmenter.finish(prediction, progress)
        progress("write", 0.99)
        with self._workspace.draft() as draft:
            result.save(draft)
            states.succeed(self._store, job, draft, synthetic=result.report.model.synthetic)
        log.info("timings", seconds=result.report.seconds)


def _explain(error: Exception) -> Problem | None:
    # A reader that runs out of room while unpacking blames the file.
    if is_disk_full(error) or is_disk_full(error.__context__):
        return DISK_FULL
    if isinstance(error, SeveralSeries):
        series = [asdict(summary) for summary in error.series]
        return Problem(code=error.code, message=str(error), series=series)
    if isinstance(error, Refused):
        return Problem(code=error.code, message=str(error))
    if is_out_of_memory(error):
        return Problem(
            code="out_of_memory", message="The worker has too little memory for this scan."
        )
    return None
