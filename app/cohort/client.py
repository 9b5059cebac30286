"""Requests to a running service, which wait out a full queue and a restart."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import sleep
from typing import Any

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from app.cohort.faults import Stopped
from model.errors import Refused

_ATTEMPTS_IN_AN_OUTAGE = 10  # which take two minutes
_OUTAGES = {408, 502, 503, 504}
_NO_SCAN_WILL_PASS = {401, 403, 507}
_LOOPBACK = {"127.0.0.1", "localhost", "::1"}


class _Outage(Stopped):
    """The service, or a proxy before it, may be restarting."""


class _QueueFull(Stopped):
    def __init__(self, message: str, retry_after: str) -> None:
        super().__init__(message)
        self.pause_s = max(1, int(retry_after)) if retry_after.isdecimal() else 5


def _as_asked(state: Any) -> float:
    return state.outcome.exception().pause_s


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
        send = partial(self._send, method, path, options)
        if waiting is None:
            return send()

        def pause(seconds: float) -> None:
            for _ in range(round(seconds * 4)):
                waiting()
                sleep(0.25)

        retrying = partial(Retrying, sleep=pause, reraise=True)
        through_outages = retrying(
            retry=retry_if_exception_type(_Outage),
            wait=wait_exponential(0.5, max=30),
            stop=stop_after_attempt(_ATTEMPTS_IN_AN_OUTAGE),
        )
        until_there_is_room = retrying(retry=retry_if_exception_type(_QueueFull), wait=_as_asked)
        return until_there_is_room(through_outages, send)

    def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        def silence(cause: str) -> str:
            return f"The service at {self.name} does not answer ({cause})."

        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise _Outage(silence(str(error) or type(error).__name__)) from None
        status = response.status_code
        if response.is_success:
            return response
        if status in _OUTAGES:
            raise _Outage(silence(f"status {status}"))
        if status == 429:
            raise _QueueFull(silence(f"status {status}"), response.headers.get("Retry-After", ""))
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
