"""A whole run, from a dataset or a checkpoint to a model folder."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from time import monotonic

import torch
from filelock import FileLock, Timeout
from safetensors.torch import load_file

from model.errors import Refused
from model.folder import CARD_FILE, WEIGHTS_FILE, save_model
from model.inference.windows import place_windows
from model.network import BiSegMamba
from model.train.console import Bar, bar, clock, say
from model.train.loop import processes
from model.train.loop.fit import Fit, Position
from model.train.loop.validation import score_volumes
from model.train.options import Options
from model.train.patches.cache import Cache
from model.train.run import Plan, Run

FORWARD_SHARE = 0.35  # of a step's time for each of its windows
LEAST_TRAINING_SHARE = 0.5  # of --minutes, however long preparing takes
MOST_SCORING_SHARE = 0.15  # of --minutes: no further case is scored after that


def check(root: Path, options: Options, device_name: str | None) -> None:
    from model.train.preparing import plan_run

    with processes.joined(device_name) as device:
        say(describe(plan_run(root, options, device)[1], device))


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
        say(describe(plan, device))
        network = BiSegMamba(plan.card.network)
        network.load_state_dict(load_file(run.first_weights))
        fit = Fit(run, plan, network.to(device), device)
        if fit.position.steps:
            say(f"Resuming at step {fit.position.steps}.")
        with bar("Training", 1) as training:
            seconds_left = _countdown(run, plan, fit.position, started)
            fit.to_the_end(seconds_left, lambda at: training.show(at.done, _note(at)))
        del fit  # its graph and optimiser hold most of the device's memory
        if first:
            _finish(run, plan, network, device)


def describe(plan: Plan, device: torch.device) -> str:
    card, schedule, optimisation = plan.card, plan.schedule, plan.optimisation

    def sides(triple: tuple[float, ...]) -> str:
        return "×".join(f"{side:.3g}" for side in triple)

    length = f"{schedule.epochs} epochs of {schedule.steps_per_epoch} steps"
    return "\n".join(
        [
            f"Channels: {', '.join(f'{c.name} ({c.modality})' for c in card.channels)}",
            f"Labels: {', '.join(f'{value} {name}' for value, name in card.labels.items())}",
            f"Network: {card.preset}, widths {'/'.join(map(str, card.network.widths))}",
            f"Window: {sides(card.recipe.window)} at {sides(card.recipe.spacing_mm)} mm,"
            f" batch {plan.batch}, mirrored axes {list(plan.augmentation.mirror_axes)}",
            f"Schedule: {f'{schedule.minutes:g} minutes' if schedule.minutes else length},"
            f" {optimisation.optimiser} at rate {optimisation.rate:g}, on {device}",
        ]
    )


@contextmanager
def _sole_owner(run: Run) -> Iterator[None]:
    if processes.rank():
        yield
        return
    created = not run.out.exists()
    try:
        lock = FileLock(run.folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise Refused(f"Another training is running in {run.out}.") from None
    except OSError as error:
        raise Refused(f"{run.out} cannot be written to: {error.strerror}.") from error
    try:
        with lock:
            yield
    finally:
        if all(path.name == ".lock" for path in run.folder.iterdir()):  # a refusal leaves nothing
            shutil.rmtree(run.folder)
            if created:
                run.out.rmdir()


def _begin(
    root: Path, run: Run, options: Options, device: torch.device, resume: bool, overwrite: bool
) -> bool:
    """Leaves the run ready for its next step, or returns True if it has taken its last."""
    if resume and run.plan_file.exists():
        stored = run.load_plan().options
        if changed := [
            name for name, value in options.given().items() if stored.get(name) != value
        ]:
            raise Refused(f"The run was started with another {changed[0]}, which cannot change.")
        return not run.first_weights.exists()
    if not overwrite and run.first_weights.exists() and run.plan_file.exists():
        raise Refused(f"{run.out} holds an unfinished run; pass --resume or --overwrite.")
    if not overwrite and any((run.out / name).exists() for name in (CARD_FILE, WEIGHTS_FILE)):
        raise Refused(f"{run.out} already holds a model; pass --overwrite or another --out.")

    from model.train.preparing import plan_run, prepare_run  # a resumed run needs no scan reader

    dataset, plan = plan_run(root, options, device)
    run.plan_file.unlink(missing_ok=True)
    shutil.rmtree(run.cache, ignore_errors=True)
    prepare_run(run, dataset, plan, options, device)
    return False


def _countdown(
    run: Run, plan: Plan, at: Position, started: float
) -> Callable[[float], float] | None:
    """`--minutes` also covers the time so far, and the scoring that follows the last step."""
    if not plan.schedule.minutes:
        return None
    total, cache = plan.schedule.minutes * 60, Cache(run.cache)
    shapes = (cache.classes(case).shape for case in plan.validation)
    windows = sum(len(place_windows(shape, plan.card.recipe)) for shape in shapes)
    at.setup_seconds = at.setup_seconds or monotonic() - started

    def seconds_left(step_seconds: float) -> float:
        scoring = min(
            windows / plan.batch * step_seconds * FORWARD_SHARE, total * MOST_SCORING_SHARE
        )
        return max(total - at.setup_seconds - scoring, total * LEAST_TRAINING_SHARE) - at.seconds

    return seconds_left


def _note(at: Position) -> str:
    note = f"step {at.steps}, {clock(at.seconds * (1 - at.done) / max(at.done, 1e-9))} left"
    if not at.history:
        return note
    last = at.history[-1]
    dice = "/".join(
        [f"{value:.2f}" for name, value in last.items() if name.startswith("dice_")][:4]
    )
    return f"{note}, loss {last['loss_training']:.3f}, Dice {dice}"


def _while_time_allows(plan: Plan, scoring: Bar) -> Iterator[str]:
    deadline = monotonic() + (plan.schedule.minutes or inf) * 60 * MOST_SCORING_SHARE
    for case in plan.validation:
        yield case
        scoring.advance()
        if monotonic() > deadline:
            return


def _finish(run: Run, plan: Plan, network: BiSegMamba, device: torch.device) -> None:
    """Scores the weights as they are stored, in half precision, and clears the patients' data."""
    state = {key: value.half().cpu() for key, value in network.state_dict().items()}
    network.load_state_dict(state)
    card = plan.card
    if plan.validation:
        with bar("Scoring", len(plan.validation)) as scoring:
            cases = _while_time_allows(plan, scoring)
            validation = score_volumes(network, card, Cache(run.cache), cases, device)
        card = card.model_copy(update={"validation": validation})
        scores = ", ".join(f"{name} {dice}" for name, dice in validation.dice.items())
        say(f"Dice on {validation.cases} of {len(plan.validation)} validation cases: {scores}")
        if missed := [name for name, dice in validation.dice.items() if dice == 0]:
            say(f"Warning: the model never finds {', '.join(missed)}; it may need a longer run.")
    save_model(run.out, card, {key: value.numpy() for key, value in state.items()}, overwrite=True)
    run.first_weights.unlink()
    shutil.rmtree(run.cache)
    say(f"The model is in {run.out}")
