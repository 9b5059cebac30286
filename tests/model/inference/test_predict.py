import weakref
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from model.inference.network_grid import plan_grid
from model.inference.predict import OutOfMemory, predict_labels, within_memory
from model.inference.prepare import prepare
from model.inference.recipe import CtNormalisation, Recipe
from model.inference.restore import RANGE_PROBABILITY, restore
from tests.model.inference.engines import Toy, thresholds

CPU, META = torch.device("cpu"), torch.device("meta")
CT = (CtNormalisation(mean=0, sd=300, low=-1000, high=1000),)


def test_labels_uncertainty_and_ranges_follow_the_probabilities():
    logits = 4 * torch.randn(5, 9, 10, 11, generator=torch.Generator().manual_seed(0))
    logits[:, 0, 0, 0] = torch.tensor([0, 3, 0, 3, 0])  # a tie
    probabilities = logits.softmax(0)
    grid = plan_grid([np.ones((9, 10, 11))], (1, 1, 1), Recipe((1, 1, 1), CT, (8, 8, 8)))
    prediction = restore(probabilities.clone().split(4, 1), grid, CPU, groups=[[2], [1, 4]])

    p = probabilities.numpy()
    np.testing.assert_array_equal(prediction.labels, p.argmax(0))
    np.testing.assert_allclose(
        prediction.uncertainty, np.minimum(510 * (1 - p.max(0)), 255), atol=0.51
    )
    assert prediction.ranges == [
        (np.sum(group >= 1 - RANGE_PROBABILITY), np.sum(group >= RANGE_PROBABILITY))
        for group in (p[2], p[1] + p[4])
    ]


@pytest.mark.gpu
@pytest.mark.parametrize("store", ["cuda", "cpu"])
@pytest.mark.parametrize("windowing", ["nnunet", "monai"])
def test_a_gpu_gives_the_cpus_answer_wherever_the_volume_is_kept(store, windowing):
    voxels = np.random.default_rng(0).normal(150, 300, (300, 40, 290)).astype(np.int16)[::-1]
    recipe = Recipe((1, 1, 1), CT, (32, 64, 32), mirror_axes=(1,), windowing=windowing)

    def predict(device, store):
        prepared = prepare([voxels], (0.8, 1.1, 1.3), recipe, store)
        engine = Toy(thresholds, device=torch.device(device))
        return predict_labels(engine, prepared, recipe, groups=[[1]])

    ours, expected = predict("cuda", store), predict("cpu", "cpu")
    assert np.mean(ours.labels != expected.labels) < 1e-4
    np.testing.assert_allclose(ours.uncertainty, expected.uncertainty.astype(int), atol=1)
    np.testing.assert_allclose(ours.ranges, expected.ranges, rtol=1e-4)


class Watched(TorchDispatchMode):
    """Notes the most bytes that tensors held at once, and lets no operation mix devices."""

    def __init__(self):
        super().__init__()
        self.live, self.peak = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [arg for arg in tree_leaves((args, kwargs)) if isinstance(arg, torch.Tensor)]
        assert len({tensor.device for tensor in tensors}) <= 1, function
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.live[result.untyped_storage()] = result.untyped_storage().nbytes()
            self.peak = max(self.peak, sum(self.live.values()))
        return result


@pytest.mark.parametrize(("classes", "most_gb"), [(3, 3), (16, 5)])
def test_a_long_cta_needs_little_device_memory_and_is_read_back_only_at_the_end(classes, most_gb):
    """The meta device has sizes and no data: any wait for a value would raise."""
    voxels = np.broadcast_to(np.int16(40), (945, 512, 512))
    recipe = Recipe((0.6, 0.5, 0.5), CT, (128, 128, 128))
    engine = Toy(lambda x: x.half().expand(-1, classes, -1, -1, -1), batch=4, device=META)
    shares = []
    with Watched() as memory:
        prepared = prepare([voxels], (0.625, 0.49, 0.49), recipe, META)
        with pytest.raises(NotImplementedError, match="copy out of meta") as raised:
            predict_labels(engine, prepared, recipe, shares.append, groups=[[1], [1, 2]])
    assert "maps.cpu()" in str(next(e for e in raised.traceback if e.name == "restore").statement)
    assert shares[-1] == 1
    assert 4 * voxels.size < memory.peak < most_gb * 1e9


@dataclass
class Shrinking:
    batch: int = 4
    device = META

    def shrink(self):
        self.batch, before = max(self.batch // 2, 1), self.batch
        return before > 1


def test_out_of_memory_shrinks_the_batch_then_moves_to_the_host_then_refuses():
    engine, attempts, held = Shrinking(), [], weakref.WeakSet()

    def work(store):
        assert not held, "the last attempt's tensors are still alive"
        held.add(volume := torch.zeros(1))
        attempts.append((engine.batch, store.type))
        raise torch.OutOfMemoryError(volume.shape)

    with pytest.raises(OutOfMemory):
        within_memory(engine, work)
    assert attempts == [(4, "meta"), (2, "meta"), (1, "meta"), (1, "cpu")]
