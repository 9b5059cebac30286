from dataclasses import replace
from math import nan, prod

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st

from model.errors import Refused
from model.inference.recipe import Recipe
from model.network.config import PRESETS, WINDOWS, preset_config
from model.scans.scan import Scan
from model.scans.volume import Volume
from model.train.dataset.fingerprint import fingerprint
from model.train.options import Options
from model.train.planning import planner
from model.train.planning.normalising import intensity_statistics, normalisation
from model.train.planning.window import Budget, plan_window
from model.train.preparing import plan_run
from tests.model.train.datasets import CPU, edit_voxels, plan_for, write_dataset


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("plain"))


@pytest.mark.parametrize(
    ("preset", "window", "batch", "rate", "supervised", "averaged"),
    [
        ("carotid", (128, 128, 128), 2, 0.005, False, ()),
        ("amos", (64, 160, 160), 2, 0.01, True, ()),
        ("acdc", (16, 160, 160), 4, 0.01, True, (0, 1, 2)),
        ("brats", (128, 128, 128), 4, 0.01, False, (0, 1, 2)),
    ],
)
def test_a_preset_follows_the_authors(
    plain, monkeypatch, preset, window, batch, rate, supervised, averaged
):
    monkeypatch.setattr(planner, "budget_for", lambda *_: Budget(by_memory=1e8))
    options = Options(preset=preset, size="paper", channels="one", spacing=(0.1, 0.1, 0.1))
    plan = plan_run(plain, options, CPU)[1]

    network = replace(PRESETS[preset], in_channels=1, auxiliary_heads=supervised)
    assert plan.card.network == network
    assert (plan.card.recipe.window, plan.batch) == (window, batch)
    assert (plan.optimisation.optimiser, plan.optimisation.rate) == ("sgd", rate)
    assert (plan.schedule.epochs, plan.optimisation.warm_up) == (1000, 0)
    assert plan.objective.deep_supervision == supervised
    assert plan.objective.plaque_class == (2 if preset == "carotid" else None)
    assert plan.augmentation.in_plane == (preset == "acdc")
    assert plan.card.recipe.mirror_axes == averaged


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.sampled_from(list(PRESETS)), st.tuples(*[st.integers(2, 200)] * 3), st.floats(2e5, 1e7))
def test_any_window_suits_its_network_and_the_memory(preset, shape, voxels):
    recipe, wanted = Recipe((2, 1, 1), (), shape), tuple(map(min, shape, WINDOWS[preset]))
    config, window = plan_window(preset_config(preset), wanted, recipe, Budget(voxels), Options())
    assert 2 * prod(window) <= voxels
    for side, divisor, asked in zip(window, config.divisor, wanted, strict=True):
        assert side % divisor == 0
        assert 2 * divisor <= side <= 1.25 * asked


@settings(derandomize=True, max_examples=60, database=None, deadline=None)
@given(st.sampled_from(list(PRESETS)), st.tuples(*[st.integers(1, 160)] * 3))
def test_a_small_scan_gets_one_window_which_may_also_be_asked_for(preset, shape):
    given = (preset_config(preset), shape, Recipe((2, 1, 1), (), shape), Budget(1e8))
    config, window = plan_window(*given, Options(), whole_scan=True)
    for side, divisor, held in zip(window, config.divisor, shape, strict=True):
        assert side % divisor == 0
        assert max(held, 2 * divisor) <= side <= max(2, 1.25 * held)
    assert plan_window(*given, Options(window=window))[1] == window


def test_the_window_holds_a_small_scan_unless_memory_forbids(tmp_path, monkeypatch):
    write_dataset(tmp_path, 3, shape=(36, 50, 35))
    assert plan_for(tmp_path).card.recipe.window == (40, 56, 40)
    monkeypatch.setattr(planner, "budget_for", lambda *_: Budget(by_memory=100_000))
    assert plan_for(tmp_path).card.recipe.window == (32, 48, 32)


def test_rotation_and_scale_replace_the_presets(plain):
    changes = plan_for(plain, preset="acdc", rotation=0, scale=(0.9, 1.1)).augmentation
    assert (changes.rotation_degrees, changes.scale) == (0, (0.9, 1.1))
    with pytest.raises(Refused, match="sided"):
        plan_for(plain, labels="left,right", rotation=90)


@pytest.mark.parametrize(
    "flags", [{"scale": (1.2, 0.8)}, {"scale": (85, 115)}, {"scale": (nan, 1)}, {"rotation": nan}]
)
def test_a_senseless_warp_is_refused(flags):
    with pytest.raises(Refused, match=f"--{next(iter(flags))} takes"):
        Options(**flags)


@pytest.mark.parametrize(("window", "hint"), [((50, 64, 64), "56 64 64"), ((1, 1, 1), "2 2 2")])
def test_a_window_that_the_strides_do_not_suit_is_refused(plain, window, hint):
    with pytest.raises(Refused, match=f"try {hint}"):
        plan_for(plain, window=window)


def test_the_clip_range_keeps_a_small_soft_plaque_apart_from_fat():
    rng = np.random.default_rng(0)
    labels = np.ones((40, 50, 50), np.uint8)
    labels[0, :10, :10] = 2
    voxels = rng.normal(np.array([0, 400, 20])[labels], 20)
    fingerprints = [fingerprint(Scan((Volume(voxels, np.eye(4)),)), labels)]

    assert (
        intensity_statistics([fingerprints[0].samples[0]]).low > 300
    )  # pooled, plaque is flattened
    scheme = normalisation(fingerprints, 0, "CT")
    assert scheme.low < voxels[labels == 2].min()
    assert scheme.high > np.percentile(voxels, 99.5)


@pytest.mark.parametrize(
    "names", ["left_kidney,right_kidney", "KidneyL,KidneyR", "Left lung,heart"]
)
def test_labels_named_by_side_never_change_sides(plain, names):
    assert plan_for(plain, labels=names).augmentation.mirror_axes == (0, 1)
    assert plan_for(plain, labels=names, minutes=5).card.recipe.mirror_axes == ()
    as_stored = plan_for(plain, labels=names, preset="acdc").augmentation
    assert (as_stored.mirror_axes, as_stored.rotation_degrees) == ((), 30)
    with pytest.raises(Refused, match="sided"):
        plan_for(plain, labels=names, mirror="left-right")


def test_unnamed_twins_that_lie_side_by_side_are_sided_on_whichever_axis(tmp_path, plain):
    def twins(voxels):
        voxels[:] = 0
        voxels[5:15, 5:15, 2:8], voxels[5:15, 5:15, 14:20] = 1, 2
        return voxels

    write_dataset(tmp_path, spacing_xyz_mm=(1.5, 1, 1))
    for path in (tmp_path / "labels").iterdir():
        edit_voxels(path, twins)
    plan = plan_for(tmp_path)
    assert (plan.card.recipe.transpose, plan.augmentation.mirror_axes) == ((2, 0, 1), (1, 2))
    assert plan_for(plain).augmentation.mirror_axes == (0, 1, 2)


def test_oblique_thick_stacks_are_used_as_stored(tmp_path):
    write_dataset(tmp_path, 3, spacing_xyz_mm=(1.5, 1.5, 8))
    assert plan_for(tmp_path).card.recipe.orientation == "lps"
    for path in tmp_path.glob("*/*.nii"):
        image = sitk.ReadImage(path)
        image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.7, 0.3, 0).GetMatrix())
        sitk.WriteImage(image, path)
    plan = plan_for(tmp_path)
    assert (plan.card.recipe.orientation, plan.card.preset) == ("stored", "acdc")
    assert plan.augmentation.in_plane


def test_a_short_run_on_a_cpu_keeps_the_median_slice_spacing(tmp_path):
    write_dataset(tmp_path, 5, spacing_xyz_mm=(1, 1, 10))
    for path in tmp_path.glob("*/*.nii"):
        image = sitk.ReadImage(path)[:, :, 8:13]
        image.SetSpacing((1, 1, 5 if path.stem in ("c0", "c1") else 10))
        sitk.WriteImage(image, path)
    shares = {"validation_share": 0, "test_share": 0}
    assert plan_for(tmp_path, **shares).card.recipe.spacing_mm == (5, 1, 1)
    assert plan_for(tmp_path, minutes=30, **shares).card.recipe.spacing_mm == (10, 1, 1)


def test_ablations_are_settings_of_the_network(plain):
    flags = {"mixer": "large_kernel", "direction": "forward", "fusion": "sum", "stage4": "mixer"}
    network = plan_for(plain, **flags).card.network
    assert network.local_blocks == ("large_kernel", "large_kernel", "none", "mixer")
    assert (network.scans, network.fusion) == (("none", "none", "forward", "forward"), "sum")
