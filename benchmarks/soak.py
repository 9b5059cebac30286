"""`python -m benchmarks.soak`: mixed jobs on two Celery workers, with random kill -9.

It fails if a job is lost, ends twice or ends wrongly, or if memory keeps growing.
"""

import random
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import psutil
import typer

from tests.app.inputs import SHAPE, nifti, small_scan
from tests.app.service import Service, kill_tree, running_service
from tests.model.tiny import tiny_model

WORKERS = 2
BATCH = 10
KINDS = {"carotid": 8, "other model": 6, "no scan": 2, "cancelled": 2, "erased": 2}  # weights
VICTIMS = ("worker process", "worker command", "gateway", "redis")
ENDINGS = {
    "carotid": {"succeeded"},
    "other model": {"succeeded"},
    "no scan": {"failed"},
    "cancelled": {"cancelled", "succeeded"},
}
GROWTH_LIMIT_MB = 30


def soak(
    jobs: int = 300,
    kill_share: Annotated[float, typer.Option(help="Of batches of 10 jobs.")] = 0.6,
    seed: int = 0,
) -> None:
    """The last third of the jobs runs without kills, since a restart would hide a leak."""
    rng = random.Random(seed)
    tally: Counter[str] = Counter()
    memory_mb = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tiny_model(folder / "models" / "carotid")
        tiny_model(folder / "models" / "other", labels={1: "organ"})
        with running_service(folder, celery_workers=WORKERS, jobs_at_once=3) as service:
            for done in range(0, jobs, BATCH):
                kinds = rng.choices(list(KINDS), list(KINDS.values()), k=min(BATCH, jobs - done))
                batch = [(kind, _submit(service, kind, rng)) for kind in kinds]
                is_calm = done >= jobs * 2 / 3
                if not is_calm and rng.random() < kill_share:
                    tally[f"killed {_kill_something(service, rng)}"] += 1
                for kind, job in batch:
                    tally.update(_check(service, kind, job))
                service.wait_ready(WORKERS)
                if is_calm:
                    processes = [psutil.Process(service.gateway.pid), *service.ready_workers()]
                    memory_mb.append([round(p.memory_info().rss / 1e6) for p in processes])

    print(*(f"{count:5} {what}" for what, count in sorted(tally.items())), sep="\n")
    # By the middle of the calm part, each worker has loaded both models.
    early, last = memory_mb[len(memory_mb) // 2], memory_mb[-1]
    print(f"MB of the gateway and each worker: {early}, and at the end {last}")
    if max(end - start for start, end in zip(early, last, strict=True)) > GROWTH_LIMIT_MB:
        sys.exit("Memory grows.")
    if any(what.startswith("WRONG") for what in tally):
        sys.exit("Some jobs ended wrongly.")


def _submit(service: Service, kind: str, rng: random.Random) -> dict[str, Any]:
    file = ("notes.txt", b"no scan") if kind == "no scan" else small_scan(seed=rng.randrange(1000))
    job = service.submit(file, model="other" if kind == "other model" else "carotid")
    if kind == "cancelled":
        service.client.post(f"/jobs/{job['id']}/cancel")
    elif kind == "erased":
        service.client.delete(job["links"]["self"]).raise_for_status()
    return job


def _kill_something(service: Service, rng: random.Random) -> str:
    match victim := rng.choice(VICTIMS):
        case "worker process":
            with suppress(IndexError):  # none is ready just now
                rng.choice(service.ready_workers()).kill()
        case "worker command":
            kill_tree(service.workers.pop(rng.randrange(WORKERS)))
            service.start_worker()
        case "gateway":
            kill_tree(service.gateway)
            service.start_gateway()
        case "redis":
            kill_tree(service.redis)  # it saves nothing, so this is a flush too
            service.start_redis()
    return victim


def _check(service: Service, kind: str, job: dict[str, Any]) -> list[str]:
    if kind == "erased":
        return ["WRONG: remains" if list(service.data_dir.rglob(f"*{job['id']}*")) else "erased"]
    job = service.finish(job)
    facts = [job["status"] if job["status"] in ENDINGS[kind] else f"WRONG: {kind} {job['status']}"]
    if job["attempts"] > 1:
        facts.append("ran again after a kill")
    if sum(event in ("succeeded", "failed", "cancelled") for event in service.events(job)) > 1:
        facts.append("WRONG: ended twice")
    if job["result"]:
        mask = nifti(service.client.get(job["links"]["mask"]).content)
        if mask.get_fdata().shape != SHAPE:
            facts.append("WRONG: mask")
    return facts


if __name__ == "__main__":
    typer.run(soak)
