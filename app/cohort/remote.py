"""Segments on a running service: uploads, waits and downloads."""

from pathlib import Path
from typing import Any

from app.cohort.backend import Model, Progress
from app.cohort.client import Client, Upload
from app.cohort.contents import Contents, text_sha256
from app.cohort.faults import Stopped
from model.cases.case import Case
from model.errors import Refused
from model.report.schema import SAVED_FILES

_UNFINISHED = ("queued", "running")
_UPLOAD_SHARE = 0.2


class Remote:
    cases_at_once = 8  # enough to keep a few GPUs fed, and to leave the queue to others too

    def __init__(self, url: str, model: str | None, api_key: str | None) -> None:
        self._client = client = Client(url, api_key)
        try:
            listed = client.request("GET", "/models").json()
            models = {
                m["name"]: Model(m["name"], m["sha256"], tuple(m["channels"]), m["synthetic"])
                for m in listed["models"]
            }
        except (ValueError, KeyError, TypeError) as error:
            raise Refused(f"The server at {client.name} is no bisegmamba service.") from error
        if (name := model or listed["default"]) not in models:
            lacks = f"no model '{model}'" if model else "no default model"
            raise Refused(f"The service has {lacks}; pass --model with one of {', '.join(models)}.")
        self.model = models[name]

    def segment(self, case: Case, folder: Path, progress: Progress) -> None:
        def call(method: str, path: str, **options: Any) -> Any:
            return self._client.request(method, path, lambda: progress("wait", 0), **options)

        job = call("POST", "/segment", **self._submission(case, progress)).json()
        if job["status"] in ("failed", "cancelled"):  # in an earlier run, whose key this shares
            job = call("POST", f"/jobs/{job['id']}/retry").json()
        while job["status"] in _UNFINISHED:
            stage = f"number {job['position']} in the queue" if job["position"] else job["stage"]
            progress(stage or "start", _UPLOAD_SHARE + (1 - _UPLOAD_SHARE) * job["progress"])
            job = call("GET", f"/jobs/{job['id']}", params={"wait": 1}).json()
        if job["status"] != "succeeded":
            raise Refused(job["error"]["message"] if job["error"] else "Its job was cancelled.")
        if job["result"]["model"]["sha256"] != self.model.sha256:
            raise Stopped(f"The service's weights for '{self.model.name}' changed during the run.")
        folder.mkdir()
        for link, name in SAVED_FILES.items():
            # The model's own, although an earlier run's job may have been corrected since.
            file = call("GET", f"/jobs/{job['id']}/{link}", params={"revision": 0})
            (folder / name).write_bytes(file.content)

    def _submission(self, case: Case, progress: Progress) -> dict[str, Any]:
        """The same files, series and weights give the same key, and so never a second job."""
        progress("upload", 0)
        contents = Contents(case)
        files = contents.files
        if not files:
            raise Refused(f"{case.path} is empty.")
        total_bytes, sent_bytes = sum(file.path.stat().st_size for file in files) or 1, 0

        def sent(count: int) -> None:
            nonlocal sent_bytes
            sent_bytes += count
            progress("upload", _UPLOAD_SHARE * min(1, sent_bytes / total_bytes))

        names = [file.name.encode(errors="replace").decode() for file in files]
        return {
            "files": [
                ("file", (name, Upload(file.path, sent)))
                for name, file in zip(names, files, strict=True)
            ],
            "data": {"model": self.model.name, "series": case.series or ""},
            "headers": {
                "Idempotency-Key": text_sha256([self.model, case.series, contents.digest, names])
            },
        }
