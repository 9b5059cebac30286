"""Tells a client which of its files are one scan, before it uploads any. Nothing is kept."""

import io
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Base64Bytes, BaseModel, Field

from app.api.bodies import json_body, receive_json
from app.api.errors import documented
from app.api.gateway import TheGateway
from app.api.upload import MAX_TEXT_BYTES
from model.cases.names import CLUTTER, is_hidden
from worker.catalogue import named_model

router = APIRouter(tags=["jobs"])

MAX_BODY_BYTES = 2**27
MAX_LISTED_FILES = 500_000
FIRST_BYTES, MOST_BYTES = 2**12, 2**18  # of one file; most DICOM headers name their study in 4 kB
_NEVER_UPLOADED = {"DICOMDIR", "README", "LICENSE", "LICENCE"}


class ListedFile(BaseModel):
    name: str = Field(max_length=MAX_TEXT_BYTES, examples=["cohort/p01/IM0001"])
    size: int = Field(ge=0)
    head: Annotated[Base64Bytes, Field(description="Its first bytes, once asked for.")] = b""


class Listing(BaseModel):
    model: str | None = Field(None, description="It decides which files are channels of one scan.")
    files: list[ListedFile] = Field(max_length=MAX_LISTED_FILES)


class Need(BaseModel):
    file: int = Field(description="Its place in the listing, from 0.")
    bytes: int


class CaseView(BaseModel):
    id: str = Field(examples=["cohort/p01"])
    files: list[int] = Field(description="Places in the listing; post these to /segment together.")


class Grouping(BaseModel):
    needs: list[Need] = Field(description="If there are any, ask again with each file's `head`.")
    cases: list[CaseView] = Field(description="Empty while there are `needs`.")


@router.post(
    "/cases",
    summary="Group files into scans",
    responses=documented(400, 408, 413),
    openapi_extra=json_body(Listing),
)
async def group_cases(request: Request, gateway: TheGateway) -> Grouping:
    """Groups them as `bisegmamba segment` groups a folder. Masks and clutter are left out."""
    settings = gateway.settings
    listing = await receive_json(request, Listing, MAX_BODY_BYTES, settings.upload_timeout_s)

    def answer() -> Grouping:
        model = named_model(settings.model_for(listing.model), settings.models_dir)
        return _group(listing.files, model.card.channel_names)

    return await run_in_threadpool(answer)


def _group(files: Sequence[ListedFile], channels: Sequence[str]) -> Grouping:
    from model.cases.group import group_files  # the gateway starts without the scan readers
    from model.scans.files.entry import Entry, portable

    numbers: dict[str, int] = {}
    for number, file in enumerate(files):
        parts = portable(file.name).parts
        if not parts or any(map(is_hidden, parts)) or CLUTTER.search(file.name):
            continue
        name = "/".join(parts)
        numbers[f"{number}/{name}" if name in numbers else name] = number  # picked from two folders
    needs: dict[int, int] = {}
    waiting: set[str] = set()  # folders, whose next step depends on what has been asked for

    def ask(name: str, count: int) -> None:
        needs[numbers[name]] = min(count, files[numbers[name]].size)
        waiting.add(name.rpartition("/")[0])

    def open_head(name: str) -> io.BytesIO:
        file = files[numbers[name]]
        more = len(file.head) < min(file.size, MOST_BYTES)
        return _Head(file.head, partial(ask, name, 8 * len(file.head)) if more else lambda: None)

    def look(names: Sequence[str]) -> dict[str, Entry]:
        if not names or names[0].rpartition("/")[0] in waiting:
            return {}
        unseen = [n for n in names if files[numbers[n]].size and not files[numbers[n]].head]
        for name in unseen:
            ask(name, FIRST_BYTES)
        return {n: Entry(PurePosixPath(n), partial(open_head, n)) for n in names if not unseen}

    groups = group_files(list(numbers), look, channels)
    if needs:
        return Grouping(needs=[Need(file=n, bytes=count) for n, count in needs.items()], cases=[])
    cases = [
        CaseView(
            id=group.id,
            files=[
                numbers[name]
                for name in (*group.files, *group.data_files)
                if name.rpartition("/")[2].upper() not in _NEVER_UPLOADED
            ],
        )
        for group in groups
    ]
    return Grouping(needs=[], cases=[case for case in cases if case.files])


class _Head(io.BytesIO):
    """The start of a file, which reports any read that runs past it."""

    def __init__(self, head: bytes, on_short: Any) -> None:
        super().__init__(head)
        self._on_short = on_short

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        if size is None or not 0 <= size <= len(data):
            self._on_short()
        return data
