"""How long to train, and with which optimiser."""

from model.tasks import Task
from model.train.options import Options
from model.train.run import Optimisation, Schedule

AUTHORS_EPOCHS = 1000
TIMED_EPOCHS = (4, 100)  # one a minute, within these
# Under these, SGD with momentum 0.99 is still far from converged when the schedule ends.
SHORT_STEPS = 50_000
SHORT_MINUTES = 240
RATES = {"adamw": 0.002, "muon": 0.01}
WARM_UP = 0.03
FINE_TUNING_RATE = 0.25  # of the usual one


def plan_schedule(options: Options, task: Task) -> Schedule:
    fewest, most = TIMED_EPOCHS
    epochs = round(min(max(options.minutes, fewest), most)) if options.minutes else options.epochs
    return Schedule(
        epochs=epochs or AUTHORS_EPOCHS,
        steps_per_epoch=options.steps_per_epoch or task.steps_per_epoch,
        minutes=options.minutes,
    )


def is_short(schedule: Schedule) -> bool:
    if schedule.minutes:
        return schedule.minutes < SHORT_MINUTES
    return schedule.epochs * schedule.steps_per_epoch < SHORT_STEPS


def plan_optimisation(options: Options, task: Task, schedule: Schedule) -> Optimisation:
    optimiser = options.optimiser or ("muon" if is_short(schedule) else "sgd")
    usual_rate = RATES.get(optimiser, task.rate)
    return Optimisation(
        optimiser=optimiser,
        rate=options.rate or usual_rate * (FINE_TUNING_RATE if options.start_from else 1),
        warm_up=WARM_UP if optimiser != "sgd" or options.start_from else 0,
        precision=options.precision or "mixed",
    )
