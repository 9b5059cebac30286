"""Jobs can be made without HTTP, as a DICOM receiver will make them."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from app.submit import Choices, KeyConflict, Submitter
from worker.jobs.store import JobStore
from worker.jobs.workspace import Workspace
from worker.settings import WorkerSettings


def test_files_on_the_data_volume_become_one_job_for_each_key(tmp_path):
    store, published = JobStore(tmp_path), []
    queue = SimpleNamespace(publish=published.append)
    submitter = Submitter(WorkerSettings(data_dir=tmp_path), store, queue)
    (tmp_path / "received").write_bytes(b"a slice")
    files = [(tmp_path / "received", f"study/{number}.dcm") for number in (1, 2)]

    def submit(fingerprint):
        with closing(Workspace(store.scratch)) as workspace, workspace.draft() as draft:
            choices = Choices("hippocampus", "cta", "key", fingerprint)
            return submitter.submit_files(draft, files, choices)

    job = submit("these")
    assert (job.name, job.model, job.series, published) == ("study", "hippocampus", "cta", [job.id])
    assert [path.read_bytes() for path, _ in store.inputs(job.id)] == [b"a slice"] * 2
    assert submit("these") == job
    with pytest.raises(KeyConflict):
        submit("others")
