import torch
from safetensors.torch import load_file

from model.inference.recipe import ZScore
from model.network import BiSegMamba
from model.train.options import Options
from model.train.preparing import plan_run, prepare_run
from model.train.run import Run
from tests.model.tiny import tiny_model
from tests.model.train.datasets import CPU, write_dataset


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
