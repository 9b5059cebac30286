"""Everything before the first step: check, split, plan, and fill the cache. Reads scan files."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from model.atomic import replacing
from model.cases.case import Case
from model.cases.match import mask_name
from model.cases.names import VOLUME_SUFFIX
from model.console import bar, say
from model.folder import WEIGHTS_FILE, ModelFolder, find_model
from model.labels import plain_name
from model.network import BiSegMamba
from model.tables import Row, to_csv
from model.train.dataset.load import Dataset, load_dataset
from model.train.dataset.preprocess import fill_cache
from model.train.options import Options
from model.train.patches.cache import Cache
from model.train.planning.inputs import places_in
from model.train.planning.planner import make_plan
from model.train.run import Plan, Run


def plan_run(root: Path, options: Options, device: torch.device) -> tuple[Dataset, Plan]:
    parent = find_model(options.start_from) if options.start_from else None
    dataset = load_dataset(root, options, parent)
    counts = (
        f"{len(names)} {word} ({_patients(dataset, names)})"
        for word, names in (
            ("for training", dataset.names("train")),
            ("for validation", dataset.names("val")),
            ("kept for testing", dataset.names("test")),
        )
        if not (dataset.folds and word == "for validation")
    )
    say(f"Cases: {', '.join(counts)}" + (f"; {options.folds} folds" if dataset.folds else ""))
    learnt = {
        value for name in dataset.names("train") for value in dataset.fingerprints[name].labels
    }
    if absent := [name for value, name in dataset.scheme.names.items() if value not in learnt]:
        say(f"Warning: no training case has {', '.join(absent)}, so the model will never mark it.")
    plan = make_plan(dataset, options, parent, device)
    for channel in plan.card.channels:
        if channel.hounsfield is False:
            say(f"Warning: {channel.name} is not in plain HU, so the model suits only such scans.")
    if plan.card.synthetic and dataset.description.synthetic is None:
        say('Like its parent it is marked synthetic, unless dataset.json has "synthetic": false.')
    return dataset, plan


def _patients(dataset: Dataset, names: tuple[str, ...]) -> str:
    count = len({dataset.patients[name] for name in names})
    return "1 patient" if count == 1 else f"{count} patients"


def prepare_run(
    run: Run, dataset: Dataset, plan: Plan, options: Options, device: torch.device
) -> None:
    """The plan is written last, so a run that has one needs the dataset no more."""
    cases = [case for case in dataset.cases if dataset.splits[case.id] != "test"]
    with bar("Preparing", len(cases)) as preparing:
        fill_cache(Cache(run.cache), dataset, cases, plan, device, preparing.advance)
    _write_lists(run, dataset)

    torch.manual_seed(plan.seed)
    state = BiSegMamba(plan.card.network).state_dict()
    if options.start_from:
        state |= _inherited(find_model(options.start_from), plan, state)
    with replacing(run.first_weights) as draft:
        save_file(state, draft)
    run.save_plan(plan)


def _write_lists(run: Run, dataset: Dataset) -> None:
    """`split.csv` can be given to --split, and `test.csv` to `bisegmamba segment`."""
    numbers = {patient: n for n, patient in enumerate(dict.fromkeys(dataset.patients.values()), 1)}
    split: list[Row] = [
        {"case": name, "patient": numbers[patient], "split": dataset.splits[name]}
        for name, patient in dataset.patients.items()
    ]
    if dataset.folds:
        for row, name in zip(split, dataset.patients, strict=True):
            row["fold"] = dataset.folds.get(name)
    held_out = [case for case in dataset.cases if dataset.splits[case.id] == "test"]
    ids = [_test_id(case, dataset) for case in held_out]
    if len(set(ids)) < len(ids):
        ids = [case.id for case in held_out]
    test = [
        {"id": name, "path": str(image.absolute())} | _test_series(case, dataset)
        for name, case in zip(ids, held_out, strict=True)
        for image in case.sources
    ]
    run.split_file.write_bytes(to_csv(split))
    (run.folder / "test.csv").write_bytes(to_csv(test))


def _test_id(case: Case, dataset: Dataset) -> str:
    """`evaluate` goes by the mask's name, which in dataset.json's list may be any."""
    mask = dataset.masks[case.id]
    if dataset.description.lists_cases and isinstance(mask, Path) and mask.parent.name != case.id:
        return mask_name(Path(mask.name))
    return case.id


def _test_series(case: Case, dataset: Dataset) -> dict[str, str]:
    names = dataset.channels.names
    is_4d = len(case.sources) == 1 < len(names) and VOLUME_SUFFIX.search(case.path.name)
    series = case.series or (",".join(names) if is_4d else None)
    return {"series": series} if series else {}


def _inherited(
    parent: ModelFolder, plan: Plan, state: dict[str, torch.Tensor]
) -> dict[str, torch.Tensor]:
    """The parent's weights, less its output layers if the labels have other names."""
    theirs, ours = (
        ["", *(plain_name(name) for _, name in sorted(card.labels.items()))]
        for card in (parent.card, plan.card)
    )
    classes = [theirs.index(name) for name in ours] if sorted(theirs) == sorted(ours) else None
    weights = {}
    for key, value in load_file(parent.path / WEIGHTS_FILE).items():
        if key in state and not key.startswith("classify"):
            weights[key] = value.float()
        elif key in state and classes:
            weights[key] = value.float()[classes]
    first = "stem.conv1.conv.weight"  # the only layer that sees the channels
    return weights | {first: weights[first][:, places_in(parent.card, plan.card.channels)]}
