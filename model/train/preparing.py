"""Everything before the first step: check, split, plan, and fill the cache. Reads scan files."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from model.atomic import replacing
from model.cases.names import mask_stem
from model.console import bar, say
from model.folder import WEIGHTS_FILE, ModelFolder, find_model
from model.network import BiSegMamba
from model.tables import to_csv
from model.train.dataset.load import Dataset, load_dataset
from model.train.dataset.reading import fill_cache
from model.train.options import Options
from model.train.patches.cache import Cache
from model.train.planning.inputs import places_in
from model.train.planning.planner import make_plan
from model.train.run import Plan, Run


def plan_run(root: Path, options: Options, device: torch.device) -> tuple[Dataset, Plan]:
    base = find_model(options.start_from).card if options.start_from else None
    dataset = load_dataset(root, options)
    counts = (
        f"{len(names)} {word} ({_patients(dataset, names)})"
        for word, names in (
            ("for training", dataset.names("train")),
            ("for validation", dataset.names("val")),
            ("kept for testing", dataset.names("test")),
        )
    )
    say(f"Cases: {', '.join(counts)}")
    learnt = {
        value for name in dataset.names("train") for value in dataset.fingerprints[name].labels
    }
    if absent := [name for value, name in dataset.meaning.names.items() if value not in learnt]:
        say(f"Warning: no training case has {', '.join(absent)}, so the model will never mark it.")
    return dataset, make_plan(dataset, options, base, device)


def _patients(dataset: Dataset, names: tuple[str, ...]) -> str:
    count = len({dataset.patients[name] for name in names})
    return "1 patient" if count == 1 else f"{count} patients"


def prepare_run(
    run: Run, dataset: Dataset, plan: Plan, options: Options, device: torch.device
) -> None:
    """The plan is written last, so a run that has one needs the dataset no more."""
    cases = [case for case in dataset.cases if case.part != "test"]
    with bar("Preparing", len(cases)) as preparing:
        cache = Cache(run.cache)
        fill_cache(cache, cases, dataset.meaning, options.series, plan, device, preparing.advance)
    _write_lists(run, dataset, options.series)

    torch.manual_seed(plan.seed)
    state = BiSegMamba(plan.card.network).state_dict()
    if options.start_from:
        state |= _inherited(find_model(options.start_from), plan, state)
    with replacing(run.first_weights) as draft:
        save_file(state, draft)
    run.save_plan(plan)


def _write_lists(run: Run, dataset: Dataset, series: str | None) -> None:
    """`split.csv` can be given to --split, and `test.csv` to `bisegmamba segment`."""
    split = [
        {"case": case.name, "patient": dataset.patients[case.name], "split": case.part}
        for case in dataset.cases
    ]
    held_out = [case for case in dataset.cases if case.part == "test"]
    ids = [mask_stem(case.label) for case in held_out]  # `evaluate` goes by the label's name
    if len(set(ids)) < len(ids):
        ids = [case.name for case in held_out]
    test = [
        {"id": name, "path": str(image.absolute())} | ({"series": series} if series else {})
        for name, case in zip(ids, held_out, strict=True)
        for image in case.images
    ]
    (run.folder / "split.csv").write_bytes(to_csv(split))
    (run.folder / "test.csv").write_bytes(to_csv(test))


def _inherited(
    base: ModelFolder, plan: Plan, state: dict[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """The base model's weights, less its output layers if the labels are others."""
    same_labels = base.card.labels == plan.card.labels
    weights = {
        key: value.float()
        for key, value in load_file(base.path / WEIGHTS_FILE).items()
        if key in state and (same_labels or not key.startswith("classify"))
    }
    first = "stem.conv1.conv.weight"  # the only layer that sees the channels
    return weights | {first: weights[first][:, places_in(base.card, plan.card.channels)]}
