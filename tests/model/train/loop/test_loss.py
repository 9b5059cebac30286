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


def test_a_lost_narrow_lumen_costs_much_only_with_the_border_loss():
    target = torch.zeros((1, 24, 32, 32), dtype=torch.uint8)
    target[:, :, 10:20, 10:20] = 1
    target[:, 10:14, 10:20, 10:20] = 2
    lost = target.clone()
    target[:, 10:14, 14:17, 14:17] = 1
    target[:, :2] = IGNORED

    def cost(weight):
        right, wrong = (
            total_loss([10.0 * torch.eye(3)[p.long()].movedim(-1, 1)], target, objective)
            for p in (target.clamp(max=2), lost)
            for objective in [Objective(border_weight=weight)]
        )
        return float(wrong - right)

    # 36 voxels are wrong by 10 each, among 22 × 14 × 14 around the labels, and 8 × 14 × 14
    # where they meet.
    assert cost(1) - cost(0) == pytest.approx(360 / (22 * 14 * 14) + 360 / (8 * 14 * 14), rel=1e-3)
    assert cost(1) > 5 * cost(0)
