import numpy as np
import pytest
import torch

from model.train.loop.loss import patch_loss, shrink_target, total_loss
from model.train.run import IGNORED, Objective


@pytest.fixture
def case(shared):
    stored = np.load(shared / "pipeline/cases/loss.npz")
    return {name: torch.from_numpy(stored[name]) for name in stored}


@pytest.mark.parametrize(
    ("expected", "outputs", "objective"),
    [
        ("sample_dice_ce", 1, Objective()),
        ("batch_dice_ce", 1, Objective(batch_dice=True)),
        ("carotid_total", 1, Objective(batch_dice=True, plaque_class=2)),
        ("deep_supervised", 3, Objective(batch_dice=True, deep_supervision=True)),
    ],
)
def test_the_authors_values(case, expected, outputs, objective):
    loss = total_loss([case[f"logits_{i}"] for i in range(outputs)], case["target_0"], objective)
    assert loss.item() == pytest.approx(case[expected].item(), abs=1e-5)


def test_the_authors_coarse_targets(case):
    for coarse in (case["target_1"], case["target_2"]):
        assert torch.equal(shrink_target(case["target_0"], coarse.shape[1:]), coarse)


def test_ignored_voxels_count_as_if_they_were_not_there():
    torch.manual_seed(0)
    logits, target = torch.randn(2, 3, 6, 5, 4), torch.randint(3, (2, 6, 5, 4), dtype=torch.uint8)
    expected = patch_loss(logits[:, :, :4], target[:, :4], Objective())
    target[:, 4:] = IGNORED
    torch.testing.assert_close(patch_loss(logits, target, Objective()), expected)
