"""Jobs that meet a chosen fault in a real worker; see faults/sitecustomize.py."""

import secrets
from pathlib import Path

from tests.app.inputs import SHAPE, nifti, small_scan
from tests.app.service import eventually

MODES = ("embedded", "celery")


def fault_variables(notes):
    return {"PYTHONPATH": str(Path(__file__).parent / "faults"), "FAULTS": str(notes)}


class Trouble:
    def __init__(self, service, fault="none"):
        self.service, self.label = service, secrets.token_hex(6)
        self.job = service.submit(small_scan(f"{fault}.{self.label}.nii.gz"))

    def begun(self, stage="predict"):
        """How many times a worker has begun the stage."""
        return len(self._note(stage).read_text()) if self._note(stage).exists() else 0

    def wait_for(self, stage="predict", times=1):
        eventually(lambda: self.begun(stage) >= times)
        return self

    def go(self):
        self._note("go").touch()
        return self

    def now(self):
        return self.service.job(self.job)

    def end(self):
        """The job's last state, which it must have reached just once."""
        job = self.service.finish(self.job)
        endings = ("succeeded", "failed", "cancelled")
        logged = eventually(lambda: [e for e in self.service.events(job) if e in endings], 30)
        assert logged == [job["status"]]
        return job

    def succeeds(self):
        job = self.end()
        assert job["status"] == "succeeded", job["error"]
        for name in ("mask", "uncertainty"):
            content = self.service.client.get(job["links"][name]).content
            assert nifti(content).get_fdata().shape == SHAPE
        assert self.service.client.get(job["links"]["report"]).json() == job["result"]
        return job

    def _note(self, suffix):
        return Path(self.service.env["FAULTS"]) / f"{self.label}.{suffix}"
