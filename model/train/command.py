"""A whole run, from a dataset or a checkpoint to a model folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic

import torch
from filelock import FileLock, Timeout
from safetensors.torch import load_file

from model.console import bar, say
from model.errors import Refused
from model.folder import CARD_FILE, LOCATOR_DIR, WEIGHTS_FILE, save_model
from model.network import BiSegMamba
from model.train.loop import processes
from model.train.loop.fit import Fit
from model.train.loop.time_limit import cases_in_time
from model.train.loop.validation import score_volumes
from model.train.options import Options
from model.train.origin import origin_of
from model.train.patches.cache import Cache
from model.train.run import Plan, Run
from model.train.summary import describe_clean_up, describe_plan, describe_position, describe_scores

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
    with processes.joined(device_name) as device, _sole_owner(run):
        first = processes.rank() == 0
        finished = first and _begin(root, run, options, device, resume, overwrite)
        if processes.from_first(finished):
            say(f"{out} has already finished training.")
            return
        plan = run.load_plan()
        say(describe_plan(plan, str(device)))
        network = _fitted(run, plan, device, started)
        if first:
            _finish(run, plan, network, device, overwrite or plan.overwrite)


@contextmanager
def _sole_owner(run: Run) -> Iterator[None]:
    if processes.rank():
        yield
        return
    created = [folder for folder in (run.out, run.folder.parent) if not folder.exists()]
    try:
        run.out.mkdir(parents=True, exist_ok=True)
        _move_earlier_run(run)
        lock = FileLock(run.folder / ".lock").acquire(blocking=False)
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
    run.plan_file.unlink(missing_ok=True)
    shutil.rmtree(run.cache, ignore_errors=True)
    prepare_run(run, dataset, plan.model_copy(update={"overwrite": overwrite}), options, device)
    return False


def _fitted(run: Run, plan: Plan, device: torch.device, started: float) -> BiSegMamba:
    network = BiSegMamba(plan.card.network)
    network.load_state_dict(load_file(run.first_weights))
    try:
        fit = Fit(run, plan, network.to(device), device)
        if fit.position.steps:
            say(f"Resuming at step {fit.position.steps}.")
        else:
            fit.position.setup_seconds = monotonic() - started
        with bar("Training", 1, time_left=False) as training:
            fit.to_the_end(lambda at: training.show(at.done, describe_position(at)))
    except torch.OutOfMemoryError as error:
        raise Refused(
            "The GPU ran out of memory; --resume once it is free, or --overwrite with a smaller"
            " --batch, --window or --size."
        ) from error
    return network


def _finish(
    run: Run, plan: Plan, network: BiSegMamba, device: torch.device, overwrite: bool
) -> None:
    """Scores the weights as they are stored, in half precision, and clears the patients' data."""
    state = {key: value.half().cpu() for key, value in network.state_dict().items()}
    network.load_state_dict(state)
    with bar("Scoring", len(plan.validation)) as scoring:
        cases = scoring.through(cases_in_time(plan))
        card = score_volumes(network, plan, Cache(run.cache), cases, device)
    card = card.model_copy(update={"origin": origin_of(plan, device)})
    if card.validation:
        say(describe_scores(card.validation, len(plan.validation)))
    say(describe_clean_up(card.clean_up))
    arrays = {key: value.numpy() for key, value in state.items()}
    save_model(run.out, card, arrays, overwrite=overwrite)
    run.first_weights.unlink()
    shutil.rmtree(run.cache)
    say(f"The model is in {run.out}")
