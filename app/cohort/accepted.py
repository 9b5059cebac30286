"""Downloads a service's accepted jobs as a dataset to train on."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from app.cohort.client import Client
from model.cases.names import SCAN_SUFFIX
from model.errors import Refused
from model.report.schema import ModelSummary
from model.tables import Row, to_csv

_PAGE = 200


def export_accepted(
    client: Client, out: Path, model: str | None, progress: Callable[[int, int], None]
) -> int:
    """Returns how many there were. `out` appears only once it is whole."""
    if out.exists() and any(out.iterdir()):
        raise Refused(f"{out} is not empty; choose another --out.")
    jobs = [job for job in _accepted(client) if model in (None, job["model"])]
    if not jobs:
        raise Refused(f"The service has no accepted job{f' of {model}' if model else ''}.")
    described = [ModelSummary(**job["result"]["model"]).as_dataset() for job in jobs]
    if any(each != described[0] for each in described):
        names = ", ".join(sorted({job["model"] for job in jobs}))
        raise Refused(
            f"The accepted jobs differ in their labels; pass --model with one of {names}."
        )
    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".bisegmamba-draft-", dir=out.absolute().parent) as scratch:
        draft, cases = Path(scratch, "dataset"), dict(_named(jobs))
        files = {}
        for done, (case, job) in enumerate(cases.items(), start=1):
            files[case] = _download(client, job, case, draft)
            progress(done, len(cases))
        description = json.dumps(described[0] | {"dataset": files}, indent=2)
        (draft / "dataset.json").write_text(description, encoding="utf-8")
        (draft / "jobs.csv").write_bytes(to_csv(_row(*item) for item in cases.items()))
        out.mkdir(exist_ok=True)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "dataset.json"):
            path.rename(out / path.name)
    return len(jobs)


def _accepted(client: Client) -> Iterator[dict[str, Any]]:
    query: dict[str, Any] = {"review_status": "accepted", "sort": "oldest", "limit": _PAGE}
    while query.get("cursor", True):
        try:
            page = client.request("GET", "/jobs", params=query).json()
            # A release without reviews ignores the filter.
            yield from (job for job in page["jobs"] if job["review"]["status"] == "accepted")
        except (ValueError, KeyError, TypeError) as error:
            raise Refused(f"The server at {client.name} keeps no reviews.") from error
        query["cursor"] = page["next"]


def _named(jobs: list[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Jobs of one name may be one patient's, so they are named as training knows such scans."""
    taken = set()
    for job in jobs:
        name = re.sub(r"[^\w+-]", "_", SCAN_SUFFIX.sub("", job["name"]))[-60:].strip("_") or "scan"
        names = (f"{name}_scan{n}" if n > 1 else name for n in count(1))
        case = next(each for each in names if each.casefold() not in taken)
        taken.add(case.casefold())
        yield case, job


def _download(client: Client, job: dict[str, Any], case: str, root: Path) -> dict[str, object]:
    """The revision that was accepted, even if a reader makes another meanwhile."""

    def save(name: str, link: str, **query: int) -> str:
        answer = client.request("GET", f"/jobs/{job['id']}/{link}", lambda: None, params=query)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(answer.content)
        return name

    save(f"predictions/{case}.nii.gz", "predicted_mask")
    return {
        "images": [
            save(f"images/{case}_{channel:04d}.nii.gz", "voxels/scan", channel=channel)
            for channel in range(job["result"]["scan"]["channels"])
        ],
        "label": save(f"labels/{case}.nii.gz", "mask", revision=job["review"]["revision"]),
    }


def _row(case: str, job: dict[str, Any]) -> Row:
    row = {"case": case, "job": job["id"], "name": job["name"], "model": job["model"]}
    return row | {key: job["review"][key] for key in ("revision", "reader", "note")}
