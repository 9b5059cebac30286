"""A plan, a run under way and its scores, in words."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from model.card import CleanUp, Validation
from model.train.run import Plan

if TYPE_CHECKING:
    from model.train.loop.fit import Position

DICE_SHOWN = 4  # labels: more would not fit beside the bar


def describe_plan(plan: Plan, device: str) -> str:
    """Triples are in (z, y, x) order, as the flags take them."""
    card, recipe, schedule = plan.card, plan.card.recipe, plan.schedule

    def sides(triple: Sequence[float]) -> str:
        return "×".join(f"{triple[recipe.transpose.index(axis)]:.3g}" for axis in range(3))

    mirrored = ", ".join("zyx"[recipe.transpose[axis]] for axis in plan.augmentation.mirror_axes)
    length = f"{schedule.epochs} epochs of {schedule.steps_per_epoch} steps"
    return "\n".join(
        [
            f"Channels: {', '.join(f'{c.name} ({c.modality})' for c in card.channels)}",
            f"Labels: {', '.join(f'{value} {name}' for value, name in card.labels.items())}",
            f"Network: {card.preset}, widths {'/'.join(map(str, card.network.widths))}",
            f"Window: {sides(recipe.window)} at {sides(recipe.spacing_mm)} mm,"
            f" batch {plan.batch}, mirrored along {mirrored or 'no axis'}",
            f"Schedule: {f'{schedule.minutes:g} minutes' if schedule.minutes else length},"
            f" {plan.optimisation.optimiser} at rate {plan.optimisation.rate:g}, on {device}",
        ]
    )


def describe_position(at: "Position") -> str:
    note = f"step {at.steps}"
    if at.steps > 1:
        note += f", {timedelta(seconds=round(at.seconds * (1 - at.done) / at.done))} left"
    if not at.history:
        return note
    last = at.history[-1]
    dice = [f"{value:.2f}" for name, value in last.items() if name.startswith("dice_")]
    return f"{note}, loss {last['loss_training']:.3f}, Dice {'/'.join(dice[:DICE_SHOWN])}"


def describe_scores(validation: Validation, held_out: int) -> str:
    scores = ", ".join(f"{name} {dice}" for name, dice in validation.dice.items())
    text = f"Dice on {validation.cases} of {held_out} validation cases: {scores}"
    if missed := [name for name, dice in validation.dice.items() if dice == 0]:
        text += f"\nWarning: the model never finds {', '.join(missed)}; it may need a longer run."
    return text


def describe_clean_up(clean_up: CleanUp) -> str:
    kept = ["the arteries and the plaque on them"] * clean_up.arteries
    kept += ["the largest piece of all labels together"] * clean_up.largest_foreground
    kept += [f"the largest piece of {name}" for name in clean_up.largest]
    return f"Clean-up: masks keep {', and '.join(kept) or 'every piece'}"
