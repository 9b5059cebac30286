import shutil

import pytest
import torch
from safetensors.torch import load_file

from model.errors import Refused
from model.folder import find_model, save_model
from model.inference.recipe import ZScore
from model.network import BiSegMamba
from model.train.options import Options
from model.train.preparing import plan_run, prepare_run
from model.train.run import Run
from tests.model.tiny import tiny_model
from tests.model.train.datasets import CPU, plan_for, write_dataset


def test_each_channel_meets_the_weights_that_learnt_it(tmp_path):
    base = tiny_model(
        tmp_path / "base",
        channels=("t2w", "t2f", "t1n"),
        modality="MR",
        recipe={"normalisation": (ZScore(masked=True), ZScore(), ZScore())},
    )
    for ending in ("flair", "t1", "t2"):
        write_dataset(tmp_path, 1, f"images/c{{}}_{ending}.nii")
    options = Options(start_from=str(base), preset="carotid", channels="flair,t1,t2")
    dataset, plan = plan_run(tmp_path, options, CPU)
    run = Run(tmp_path / "tuned")
    prepare_run(run, dataset, plan, options, CPU)

    def features(weights, *channels):
        network = BiSegMamba(plan.card.network)
        network.load_state_dict(load_file(weights))
        return network.stem(torch.stack(channels, -1))[0]

    flair, t1, t2 = torch.randn(3, 1, 8, 8, 8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(
        features(run.first_weights, flair, t1, t2),
        features(base / "model.safetensors", t2, flair, t1),
        atol=1e-4,
        rtol=0,
    )
    assert [scheme.masked for scheme in plan.card.recipe.normalisation] == [False, False, True]


def test_channels_with_other_names_are_not_matched_by_position(tmp_path):
    base = tiny_model(tmp_path / "base", channels=("t1", "flair"), modality="MR")
    for ending in ("0000", "0001"):
        write_dataset(tmp_path, 1, f"images/c{{}}_{ending}.nii")
    for channels in (None, "t1,adc"):
        with pytest.raises(Refused, match=r"takes t1, flair; .* --channels"):
            plan_for(tmp_path, start_from=str(base), channels=channels)
    assert plan_for(tmp_path, start_from=str(base), channels="flair,t1").card.parent.name == "base"


def parent_of(dataset, out, **flags):
    """A model as training writes it, but for having taken no step."""
    options, run = Options(window=(32, 32, 32), **flags), Run(out)
    found, plan = plan_run(dataset, options, CPU)
    prepare_run(run, found, plan, options, CPU)
    weights = {key: value.numpy() for key, value in load_file(run.first_weights).items()}
    save_model(out, plan.card, weights)
    return found.splits


def test_the_parent_gives_its_label_names_its_mark_and_its_own_name(tmp_path):
    base = tiny_model(tmp_path / "base", labels={1: "lumen", 2: "wall"}, synthetic=True)
    data = write_dataset(tmp_path / "data", 3)
    card = plan_for(data, start_from=str(base)).card
    assert (card.labels, card.synthetic) == ({1: "lumen", 2: "wall"}, True)
    assert (card.parent.name, card.parent.sha256) == ("base", find_model(base).weights_sha256)
    (data / "dataset.json").write_text('{"synthetic": false}')
    assert not plan_for(data, start_from=str(base)).card.synthetic


def test_labels_in_another_order_keep_their_own_output_weights(tmp_path):
    base = tiny_model(tmp_path / "base", labels={1: "lumen", 2: "wall"})
    data = write_dataset(tmp_path / "data", 3)
    parent_of(data, tmp_path / "tuned", start_from=str(base), labels="wall,lumen")
    before, after = (load_file(f / "model.safetensors") for f in (base, tmp_path / "tuned"))
    assert torch.equal(after["classify.weight"], before["classify.weight"][[0, 2, 1]])


def test_the_parent_s_numbering_is_kept_for_its_own_dataset_and_asked_for_another(tmp_path):
    data, base = write_dataset(tmp_path / "data", 3), tmp_path / "base"
    parent_of(data, base, labels="1=plaque,2=vessel")
    stored = plan_for(data, start_from=str(base), preset="carotid").card.training_data.labels
    assert stored.names == {1: "plaque", 2: "vessel"}
    other = write_dataset(
        tmp_path / "other", 3, "images/n{}.nii", "labels/n{}.nii", shape=(22,) * 3
    )
    with pytest.raises(Refused, match="say with --labels"):
        plan_for(other, start_from=str(base))


@pytest.mark.parametrize("known_by", ["voxels", "names", "names in an earlier release's folder"])
def test_the_parent_s_cases_keep_their_parts_in_a_larger_dataset(tmp_path, known_by):
    base = tmp_path / "base"
    before = parent_of(write_dataset(tmp_path / "first", 8), base, seed=5)
    if known_by == "voxels":
        shutil.rmtree(Run(base).folder)
        grown = write_dataset(tmp_path / "grown", 16, "images/new{}.nii", "labels/new{}.nii")
        before = {name.replace("c", "new"): part for name, part in before.items()}
    else:
        grown = write_dataset(tmp_path / "grown", 16, shape=(22,) * 3)
    if "earlier" in known_by:
        Run(base).folder.rename(base / "training")
    assert not before.items() <= plan_run(grown, Options(), CPU)[0].splits.items()
    assert before.items() <= plan_run(grown, Options(start_from=str(base)), CPU)[0].splits.items()


def test_a_locator_s_run_stays_outside_the_model_that_holds_it(tmp_path):
    model = tiny_model(tmp_path / "carotid")
    assert Run(model / "locator").folder == tmp_path / "carotid.training/locator"
    assert Run(tmp_path / "locator").folder == tmp_path / "locator.training"
