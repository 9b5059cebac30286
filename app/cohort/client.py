"""Requests to a running service, which wait out a full queue and a restart."""

import io
from collections.abc import Callable
from pathlib import Path
from time import sleep
from typing import Any

import httpx

from app.cohort.faults import Stopped
from model.errors import Refused

OUTAGE_PAUSES_S = (0.5, 1, 2, 4, 8, 15, 30, 30, 30)
_OUTAGES = {408, 502, 503, 504}
_NO_SCAN_WILL_PASS = {401, 403, 507}
_LOOPBACK = {"127.0.0.1", "localhost", "::1"}


class Client:
    def __init__(self, url: str, api_key: str | None) -> None:
        try:
            base = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise Refused(f"--server is not a URL: {error}.") from error
        self.name = str(base.copy_with(username=None, password=None))
        self._http = httpx.Client(
            base_url=base,
            headers={b"X-API-Key": api_key.strip().encode()} if api_key else None,
            timeout=httpx.Timeout(120, connect=10),
            trust_env=base.host not in _LOOPBACK,  # scans for this machine never go to a proxy
        )

    def request(
        self, method: str, path: str, waiting: Callable[[], None] | None = None, **options: Any
    ) -> httpx.Response:
        """Tries again only if there is a `waiting`, which hears of each pause and may raise."""
        pauses_s = iter(OUTAGE_PAUSES_S)
        while True:
            try:
                response = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                pause_s, cause = next(pauses_s, None), str(error) or type(error).__name__
            else:
                cause = f"status {response.status_code}"
                if response.status_code == 429:
                    retry_after = response.headers.get("Retry-After", "")
                    pause_s = max(1, int(retry_after)) if retry_after.isdecimal() else 5
                elif response.status_code in _OUTAGES:
                    pause_s = next(pauses_s, None)
                else:
                    return self._checked(response)
            if pause_s is None or waiting is None:
                raise Stopped(f"The service at {self.name} does not answer ({cause}).")
            for _ in range(round(pause_s * 4)):
                waiting()
                sleep(0.25)

    def _checked(self, response: httpx.Response) -> httpx.Response:
        status = response.status_code
        if response.is_success:
            return response
        if status == 401:
            raise Stopped(f"The service at {self.name} needs its key in BISEGMAMBA_API_KEY.")
        try:
            message = response.json()["error"]["message"]
        except (ValueError, KeyError, TypeError):
            message = f"The server at {self.name} answered with status {status}."
        raise Stopped(message) if status in _NO_SCAN_WILL_PASS else Refused(message)


class Upload(io.RawIOBase):
    """A file that is open only while it is sent: a study can outnumber a process's handles."""

    def __init__(self, path: Path, on_read: Callable[[int], None]) -> None:
        self._path, self._on_read = path, on_read
        self._offset = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        starts = {io.SEEK_SET: 0, io.SEEK_CUR: self._offset, io.SEEK_END: self._path.stat().st_size}
        self._offset = starts[whence] + offset
        return self._offset

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            data = file.read(size)
        self._offset += len(data)
        self._on_read(len(data))
        return data
