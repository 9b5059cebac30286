"""The training loop: steps along the schedule, with a record and a checkpoint as it goes."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from statistics import fmean, median
from time import monotonic

import torch

from model.atomic import replacing
from model.errors import Refused
from model.network import BiSegMamba
from model.train.loop import processes
from model.train.loop.history import Row, draw_curves, write_metrics
from model.train.loop.step import Step
from model.train.loop.time_limit import scoring_steps, training_seconds
from model.train.loop.validation import score_patches
from model.train.patches.batches import Patches
from model.train.patches.cache import Cache
from model.train.run import Augmentation, Optimisation, Plan, Run

DECAY_POWER = 0.9
CHECKPOINT_SECONDS = 120  # within an epoch; its end always writes one
CURVES_SECONDS = 60
STEPS_PER_VALIDATION_BATCH = 10
MAX_FAILED_STEPS = 20  # in a row
HOPELESS_STEPS = 25_000  # the authors' 100 epochs, after which they silently start afresh


@dataclass
class Position:
    """How far a run has come. With the step's own state, this is a checkpoint."""

    steps: int = 0
    done: float = 0  # the share of the schedule
    seconds: float = 0
    setup_seconds: float = 0  # before the first step
    losses: list[float] = field(default_factory=list)  # of the epoch under way
    history: list[Row] = field(default_factory=list)


def rate_at(done: float, optimisation: Optimisation) -> float:
    rising = min(1, 0.05 + done / optimisation.warm_up) if optimisation.warm_up else 1
    return optimisation.rate * rising * max(0, 1 - done) ** DECAY_POWER


class Fit:
    """Trains `network` in place, from the run's checkpoint if it has one."""

    def __init__(self, run: Run, plan: Plan, network: BiSegMamba, device: torch.device) -> None:
        self.run, self.plan = run, plan
        self.step = Step(network.train(), plan.optimisation, plan.objective)
        self.position = Position()
        if run.checkpoint.exists():
            saved = torch.load(run.checkpoint, map_location="cpu", weights_only=True)
            self.step.load_state_dict(saved["step"])
            self.position = Position(**saved["position"])
        seed = (plan.seed, processes.rank())
        self.patches = Patches(
            Cache(run.cache),
            plan.training,
            plan.card.recipe,
            plan.augmentation,
            plan.batch,
            seed,
            device,
        )
        self.scoring_steps = scoring_steps(plan, self.patches.cache)
        self.step_seconds: deque[float] = deque(maxlen=25)
        self.drawn_at = -math.inf

    def to_the_end(self, report: Callable[[Position], None]) -> None:
        at, schedule = self.position, self.plan.schedule
        batches = self.patches.batches(first=at.steps)
        batch, failed = next(batches), 0
        last = saved_at = monotonic()
        while at.done < 1:
            loss = self.step(*batch, rate_at(at.done, self.plan.optimisation))
            batch = next(batches)  # queued on the device before the host waits for the loss
            failed = 0 if math.isfinite(value := loss.item()) else failed + 1
            if failed == MAX_FAILED_STEPS:
                raise self._diverged()
            if not failed:
                at.losses.append(value)

            now = monotonic()
            took, last = now - last, now
            at.steps += 1
            at.seconds += took
            at.done = self._done_after(took)

            epoch = math.floor(at.done * schedule.epochs + 1e-9)
            ended = epoch > (at.history[-1]["epoch"] if at.history else 0)
            if processes.rank() == 0 and (ended or now - saved_at > CHECKPOINT_SECONDS):
                self._keep(epoch if ended else None)
                saved_at = monotonic()
            report(at)

    def _done_after(self, took_seconds: float) -> float:
        """A timed step covers its share of the time that was left, so none is undone."""
        at, schedule = self.position, self.plan.schedule
        if not schedule.minutes:
            return at.steps / (schedule.epochs * schedule.steps_per_epoch)
        self.step_seconds.append(took_seconds)
        scoring = self.scoring_steps * median(self.step_seconds)
        left = max(0, training_seconds(schedule.minutes, at.setup_seconds, scoring) - at.seconds)
        spent = took_seconds if len(self.step_seconds) > 1 else 1e-6  # the first mostly compiles
        return processes.from_first(1 - (1 - at.done) * left / (left + spent))

    def _keep(self, ended_epoch: int | None) -> None:
        """Writes a checkpoint, but only of weights that have just given a finite loss."""
        at = self.position
        batches = 1 + len(at.losses) // STEPS_PER_VALIDATION_BATCH if ended_epoch else 2
        loss, dice = self._validate(min(batches, 50))
        if not math.isfinite(loss):
            raise self._diverged()
        if ended_epoch and at.steps >= HOPELESS_STEPS and not any(score > 0 for score in dice):
            raise Refused(
                f"No label is found after {at.steps} steps; check the dataset and --rate."
            )
        if ended_epoch:
            names = [name for _, name in sorted(self.plan.card.labels.items())]
            row = {
                "epoch": ended_epoch,
                "steps": at.steps,
                "seconds": at.seconds,
                "rate": rate_at(at.done, self.plan.optimisation),
                "loss_training": fmean(at.losses or [math.nan]),
                "loss_validation": loss,
            }
            at.history.append(row | {f"dice_{n}": d for n, d in zip(names, dice, strict=True)})
            at.losses.clear()
            write_metrics(at.history, self.run.folder)
            if at.done >= 1 or monotonic() - self.drawn_at > CURVES_SECONDS:
                draw_curves(at.history, self.run.folder)
                self.drawn_at = monotonic()
        with replacing(self.run.checkpoint) as draft:
            torch.save({"step": self.step.state_dict(), "position": asdict(at)}, draft)

    def _validate(self, count: int) -> tuple[float, list[float]]:
        cases = self.plan.validation or self.plan.training
        patches = replace(self.patches, cases=cases, augmentation=Augmentation(strength=0))
        batches = islice(patches.batches(), count)
        network = self.step.network
        scores = score_patches(network.eval(), batches, self.step.mode, self.plan.objective)
        network.train()
        return scores

    def _diverged(self) -> Refused:
        return Refused(
            f"The loss is no longer finite at step {self.position.steps}, and no checkpoint was"
            " overwritten; train again with a lower --rate or with --precision float32."
        )
