"""Dice and cross-entropy, with the authors' plaque term and deep supervision.

Logits are [N, K, D, H, W] and targets [N, D, H, W]. Nothing here branches on a tensor's value,
so it can be captured in a CUDA graph.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from model.train.run import IGNORED, Objective

SMOOTH = 1e-5
PLAQUE_WEIGHT = 0.05
BORDER_VOXELS = 2
BORDER_LEAST = 500  # voxels; a smaller zone, such as one that the patch cuts, counts for less
SUPERVISION_WEIGHTS = (1, 0.3, 0.1)  # finest output first


def total_loss(outputs: Sequence[Tensor], target: Tensor, objective: Objective) -> Tensor:
    weights = SUPERVISION_WEIGHTS[: len(outputs)]
    losses = [
        weight * patch_loss(logits, shrink_target(target, logits.shape[2:]), objective)
        for weight, logits in zip(weights, outputs, strict=True)
    ]
    loss = torch.stack(losses).sum() / sum(weights)
    if objective.border_weight:
        loss += objective.border_weight * border_loss(outputs[0], target)
    return loss


def border_loss(logits: Tensor, target: Tensor) -> Tensor:
    """Mean cross-entropy in and around the labels, plus that where two of them meet.

    A narrowed lumen has too few voxels to count in Dice, and a network learns to call it plaque.
    """
    log_p = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
    truth, labelled = one_hot(target, logits.shape[1])
    errors = -(log_p.log_softmax(1) * truth).sum(1)
    near = dilated(truth[:, 1:].unflatten(2, target.shape[1:])).flatten(2).sum(1)
    around, between = ((near >= labels) & labelled[:, 0] for labels in (1, 2))
    means = [
        (errors * zone).sum() / zone.sum().clamp(min=BORDER_LEAST) for zone in (around, between)
    ]
    return torch.stack(means).sum()


def dilated(masks: Tensor) -> Tensor:
    """Grown by `BORDER_VOXELS` along each of the last three axes."""
    for axis in (-3, -2, -1):
        length = masks.shape[axis] - 1
        for _ in range(BORDER_VOXELS):
            grown = masks.clone()
            grown.narrow(axis, 1, length).logical_or_(masks.narrow(axis, 0, length))
            grown.narrow(axis, 0, length).logical_or_(masks.narrow(axis, 1, length))
            masks = grown
    return masks


def patch_loss(logits: Tensor, target: Tensor, objective: Objective) -> Tensor:
    """Mean cross-entropy less the mean soft Dice of the foreground classes: -1 at best."""
    log_p = logits.to(torch.float32, memory_format=torch.contiguous_format).flatten(2)
    log_p = log_p.log_softmax(1)
    truth, labelled = one_hot(target, logits.shape[1])
    p = log_p.exp() * labelled

    cross_entropy = -(log_p * truth).sum() / labelled.sum().clamp(min=1)
    over = (0, 2) if objective.batch_dice else (2,)
    overlap, sizes = (p * truth).sum(over), p.sum(over) + truth.sum(over)
    dice = (2 * overlap + SMOOTH) / (sizes + SMOOTH + 1e-8)
    loss = cross_entropy - dice[..., 1:].mean()

    if (plaque := objective.plaque_class) is not None:
        healthy = ~truth[:, plaque].any(1)
        loss += PLAQUE_WEIGHT * (p[:, plaque].mean(1) * healthy).sum() / healthy.sum().clamp(min=1)
    return loss


def one_hot(target: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Each voxel's class as booleans [N, K, voxels], and whether it has one [N, 1, voxels]."""
    target = target.flatten(1)[:, None]
    return target == torch.arange(classes, device=target.device)[:, None], target != IGNORED


def shrink_target(target: Tensor, shape: Sequence[int]) -> Tensor:
    """The voxel nearest the centre of each cell of a coarser output."""
    d, h, w = (full // side for full, side in zip(target.shape[1:], shape, strict=True))
    return target[:, d // 2 :: d, h // 2 :: h, w // 2 :: w]
