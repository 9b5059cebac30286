"""A multipart body, written to a job's folder as it arrives.

Starlette's own form parser keeps every file under 1 MiB in memory, which is every DICOM slice,
and spools larger ones to a second place on disk.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from anyio import CapacityLimiter, to_thread
from fastapi import Request
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from app.api.errors import ApiError
from model.errors import Refused
from model.scans.limits import MAX_FILES
from worker.jobs.store import input_path

FIELDS = ("model", "series")
MAX_TEXT_BYTES = 1024
BATCH_BYTES = 1 << 20  # handed to a thread at a time
# More would add no speed, and other requests would queue behind them for the GIL.
_WRITERS = CapacityLimiter(2)


class Upload:
    """The parser's callbacks, and what they have gathered."""

    def __init__(self, folder: Path, fields: Sequence[str], *, fingerprinted: bool = False) -> None:
        self.names: list[str] = []
        self.fields: dict[str, bytes] = {}
        self.is_whole = False
        self._folder, self._known = folder, fields
        self._digest = hashlib.sha256() if fingerprinted else None
        self._header_name = self._header_value = self._disposition = b""
        self._file: BinaryIO | None = None
        self._field = ""

    def text(self, field: str) -> str | None:
        return self.fields.get(field, b"").decode(errors="replace").strip() or None

    def fingerprint(self, *choices: str | None) -> str | None:
        """The same for the same files and choices, whatever the multipart boundary."""
        if self._digest is None:
            return None
        return hashlib.sha256(self._digest.digest() + repr(choices).encode()).hexdigest()

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def on_headers_finished(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        self._field = options.get(b"name", b"")[:MAX_TEXT_BYTES].decode(errors="replace")
        if self._field == "file":
            self._begin_file(options.get(b"filename"))
        elif self._field not in self._known:
            known = f"{', '.join(['file', *self._known[:-1]])} and {self._known[-1]}"
            raise Refused(f"The form has a field '{self._field}'; use {known}.")
        elif self._field in self.fields:
            raise Refused(f"The form has more than one '{self._field}'.")
        else:
            self.fields[self._field] = b""

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        piece = memoryview(data)[start:end]
        if self._file:
            self._file.write(piece)
            if self._digest:
                self._digest.update(piece)
        elif len(self.fields[self._field]) + len(piece) > MAX_TEXT_BYTES:
            raise Refused(f"'{self._field}' is longer than {MAX_TEXT_BYTES} bytes.")
        else:
            self.fields[self._field] += piece

    def on_part_end(self) -> None:
        file, self._file = self._file, None
        if file:
            with file:
                if self._digest:
                    self._digest.update(repr((self.names[-1], file.tell())).encode())

    def on_end(self) -> None:
        self.is_whole = True

    def _begin_file(self, name: bytes | None) -> None:
        if name is None:
            raise Refused("'file' is text, not a file; with curl, write -F file=@scan.nii.gz.")
        if len(self.names) == MAX_FILES:
            raise ApiError(413, "too_large", f"An upload may have {MAX_FILES} files at most.")
        path = input_path(self._folder, len(self.names))
        path.parent.mkdir(exist_ok=True)
        self._file = path.open("wb")
        self.names.append(name[-MAX_TEXT_BYTES:].decode(errors="replace") or "scan")


async def receive(
    request: Request, upload: Upload, check_size: Callable[[int, int], None], timeout_s: float
) -> None:
    """`check_size(total, unwritten)` may refuse a body that is outgrowing its room."""
    kind, options = parse_options_header(request.headers.get("content-type"))
    if kind.lower() != b"multipart/form-data":
        message = "Send the file as multipart/form-data; with curl, -F file=@scan.nii.gz."
        raise ApiError(415, "not_multipart", message)
    callbacks = {name: getattr(upload, name) for name in dir(upload) if name.startswith("on_")}
    try:
        parser = MultipartParser(options.get(b"boundary", b""), callbacks)  # type: ignore[arg-type]
        total_bytes = 0
        async for batch in _batches(request, timeout_s):
            total_bytes += len(batch)
            check_size(total_bytes, len(batch))
            await to_thread.run_sync(parser.write, batch, limiter=_WRITERS)
    except (FormParserError, ClientDisconnect):
        upload.is_whole = False
    finally:
        upload.on_part_end()
    if not upload.is_whole:
        raise ApiError(400, "broken_upload", "The multipart body is cut short or malformed.")
    if not upload.names:
        raise Refused("The form has no 'file'; with curl, add -F file=@scan.nii.gz.")


async def receive_whole(request: Request, max_bytes: int, timeout_s: float) -> bytearray:
    """A body that is kept in memory."""
    body = bytearray()
    try:
        async for batch in _batches(request, timeout_s):
            body += batch
            if len(body) > max_bytes:
                message = f"The body may be {max_bytes:,} bytes at most; send less at once."
                raise ApiError(413, "too_large", message)
    except ClientDisconnect:
        raise ApiError(400, "broken_upload", "The body is cut short.") from None
    return body


async def receive_choices(request: Request) -> dict[str, str]:
    """A form without files, or no body. A choice that went unheard would give a wrong result."""
    if "json" in request.headers.get("content-type", ""):
        raise ApiError(415, "not_a_form", "Send 'model' and 'series' as a form or in the query.")
    form = await request.form(max_files=0, max_fields=len(FIELDS), max_part_size=MAX_TEXT_BYTES)
    if unknown := form.keys() - set(FIELDS):
        raise Refused(f"The form has a field '{min(unknown)}'; use model and series.")
    return {name: str(value).strip() for name, value in form.items()}


async def _batches(request: Request, timeout_s: float) -> AsyncIterator[bytes]:
    chunks, size = [], 0
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout(timeout_s):
                chunk = await anext(stream)
        except TimeoutError:
            message = f"Nothing more of the upload came for {timeout_s:g} s."
            raise ApiError(408, "upload_stalled", message) from None
        chunks.append(chunk)
        size += len(chunk)
        if size >= BATCH_BYTES or not chunk:
            yield b"".join(chunks)
            chunks, size = [], 0
        if not chunk:  # Starlette's mark of the end
            return
