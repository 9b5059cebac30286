"""A whole run, from a dataset or a checkpoint to a model folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from model.card import ModelCard
from model.console import bar, say
from model.errors import Refused
from model.folder import CARD_FILE, LOCATOR_DIR, WEIGHTS_FILE, save_model
from model.train.fitting import fitted, round_to_half
from model.train.loop import processes
from model.train.loop.time_limit import cases_in_time
from model.train.loop.validation import finished_card, predict_volumes
from model.train.options import Options
from model.train.origin import origin_of
from model.train.patches.cache import Cache
from model.train.run import Fold, Plan, Run
from model.train.summary import describe_clean_up, describe_plan, describe_scores

_CLAIM_FILE = ".run"  # marks a folder as a run's, before there is a plan


def check(root: Path, options: Options, device_name: str | None) -> None:
    from model.train.preparing import plan_run

    with processes.joined(device_name) as device:
        say(describe_plan(plan_run(root, options, device)[1], str(device)))


def train(
    root: Path,
    out: Path,
    options: Options,
    device_name: str | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
) -> None:
    started, run = monotonic(), Run(out)
    with processes.joined(device_name) as device:
        with _sole_owner(run, wait=resume and bool(options.folds)):
            _check_alone(options.folds)
            finished = processes.rank() == 0 and _begin(
                root, run, options, device, resume, overwrite
            )
            if processes.from_first(finished):
                say(f"{out} has already finished training.")
                return
            plan = run.load_plan()
            say(describe_plan(plan, str(device)))
            if not plan.folds:
                _train_one(run, plan, device, started, overwrite)
                return
        _check_alone(len(plan.folds))
        _cross_validate(run, plan, device, started, overwrite)


def _check_alone(folds: int | None) -> None:
    if folds and torch.distributed.is_initialized():
        raise Refused("Folds do not run under torchrun; start one run with --resume for each GPU.")


@contextmanager
def _sole_owner(run: Run, wait: bool) -> Iterator[None]:
    if processes.rank():
        yield
        return
    created = [folder for folder in (run.out, run.folder.parent) if not folder.exists()]
    try:
        run.out.mkdir(parents=True, exist_ok=True)
        _move_earlier_run(run)
        lock = FileLock(run.folder / ".lock").acquire(blocking=wait)
    except Timeout:
        raise Refused(f"Another training is running in {run.out}.") from None
    except OSError as error:
        raise Refused(
            f"{error.filename or run.out} cannot be written to: {error.strerror}."
        ) from error
    try:
        with lock:
            yield
    finally:
        if all(path.name == ".lock" for path in run.folder.iterdir()):  # a refusal leaves nothing
            shutil.rmtree(run.folder)
            for folder in created:
                with suppress(OSError):
                    folder.rmdir()


def _move_earlier_run(run: Run) -> None:
    """Takes the files of a release before 0.4.0 out of the model folder, unless it is at work."""
    earlier = run.earlier_folder
    if any((earlier / name).exists() for name in (run.plan_file.name, _CLAIM_FILE)):
        with FileLock(earlier / ".lock").acquire(blocking=False):
            if run.plan_file.exists():
                raise Refused(f"Both {earlier} and {run.folder} hold a run; move one away.")
            run.folder.mkdir(parents=True, exist_ok=True)
            # The plan goes last, so that a move that was cut short is taken up again.
            for path in sorted(earlier.iterdir(), key=lambda path: path.name == run.plan_file.name):
                if path.name != ".lock":
                    shutil.move(path, run.folder)
        shutil.rmtree(earlier)


def _begin(
    root: Path, run: Run, options: Options, device: torch.device, resume: bool, overwrite: bool
) -> bool:
    """Leaves the run ready for its next step, or returns True if it has taken its last."""
    if resume and run.plan_file.exists():
        stored = run.load_plan().options
        for name, value in options.given().items():
            if stored.get(name) != value:
                raise Refused(f"The run was started with another {name}, which cannot change.")
        if not (run.first_weights.exists() or (run.out / CARD_FILE).exists()):
            raise Refused(f"{run.cache} is gone, so the run cannot resume; start it again.")
        return not run.first_weights.exists()
    claim = run.folder / _CLAIM_FILE
    foreign = any(path.name != LOCATOR_DIR for path in run.folder.glob("[!.]*"))
    if foreign and not (claim.exists() or run.plan_file.exists()):
        raise Refused(f"{run.folder} holds files that no training wrote; pass another --out.")
    if not overwrite and run.first_weights.exists() and run.plan_file.exists():
        raise Refused(f"{run.out} holds an unfinished run; pass --resume or --overwrite.")
    if not overwrite and any((run.out / name).exists() for name in (CARD_FILE, WEIGHTS_FILE)):
        raise Refused(f"{run.out} already holds a model; pass --overwrite or another --out.")

    from model.train.preparing import plan_run, prepare_run  # a resumed run needs no scan reader

    dataset, plan = plan_run(root, options, device)
    claim.touch()
    _clear(run)
    prepare_run(run, dataset, plan.model_copy(update={"overwrite": overwrite}), options, device)
    return False


def _clear(run: Run) -> None:
    """Removes what an earlier run left, unless one of its folds is still being trained."""
    for lock in run.folder.glob(Fold.LOCKS):
        try:
            FileLock(lock).acquire(blocking=False).lock.release()
        except Timeout:
            raise Refused(f"Another training is running in {run.out}.") from None
    run.plan_file.unlink(missing_ok=True)
    for folder in (run.cache, run.cross_validation, *run.folder.glob(Fold.FOLDERS)):
        shutil.rmtree(folder, ignore_errors=True)


def _train_one(run: Run, plan: Plan, device: torch.device, started: float, overwrite: bool) -> None:
    network = fitted(run, plan, device, started)
    if processes.rank() == 0:
        state, cache = round_to_half(network), Cache(run.cache)
        with bar("Scoring", len(plan.validation)) as scoring:
            cases = scoring.through(cases_in_time(plan))
            scored = predict_volumes(network, plan, cache, cases, device)
        _finish(run, plan, finished_card(plan, cache, scored), state, device, overwrite)


def _cross_validate(
    run: Run, plan: Plan, device: torch.device, started: float, overwrite: bool
) -> None:
    """Several processes may share the folds, and the last to finish writes the model."""
    from model.train.cross_validation import all_trained, join_folds, train_folds

    train_folds(run, plan, device, started)
    with _sole_owner(run, wait=True):
        if all_trained(run, plan):
            _finish(run, plan, *join_folds(run, plan), device, overwrite)
        else:
            say("No fold is left for this process; the last to finish writes the model.")


def _finish(
    run: Run,
    plan: Plan,
    card: ModelCard,
    state: dict[str, NDArray[Any]],
    device: torch.device,
    overwrite: bool,
) -> None:
    """Writes the model, and clears the patients' data."""
    card = card.model_copy(update={"origin": origin_of(plan, device)})
    if card.validation:
        say(describe_scores(card.validation, len(plan.held_out)))
    say(describe_clean_up(card.clean_up))
    save_model(run.out, card, state, overwrite=overwrite or plan.overwrite)
    run.first_weights.unlink()
    shutil.rmtree(run.cache)
    say(f"The model is in {run.out}")
