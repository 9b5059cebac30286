"""Masks of whole vessel trees with known stenoses, varied as patients and models vary."""

from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from model.scans.volume import Volume
from tests.model.report.carotid.arteries import SIDES, line, random_arteries

_RADII_MM = {"arch": 11, "trunk": 5.5, "subclavian": 3.9, "vertebral": 1.7, "basilar": 1.7}
_THIN_RADII_MM = {"arch": (2, 5), "trunk": (2.8, 4.5), "subclavian": (1.1, 3)}


@dataclass
class Truth:
    bifurcation_mm: np.ndarray
    percent: float | None  # None for an occlusion
    throat_mm: np.ndarray
    gradable: bool = True  # the mask shows the bifurcation, the lesion and a reference, unbroken
    notes: list = field(default_factory=list)


@dataclass
class Vessel:
    points: np.ndarray
    wall: np.ndarray  # the healthy radius at each point
    lumen: np.ndarray

    @property
    def along(self):
        return along(self.points)

    def kept(self, keep):
        return Vessel(self.points[keep], self.wall[keep], self.lumen[keep])


def along(points):
    """Skipping points, since real centrelines step from voxel to voxel."""
    every = np.unique([*range(0, len(points), 5), len(points) - 1])
    lengths = np.append(0, np.linalg.norm(np.diff(points[every], axis=0), axis=1).cumsum())
    return np.interp(np.arange(len(points)), every, lengths)


def vessel(points, radii):
    radii = np.broadcast_to(radii, len(points)).astype(float)
    return Vessel(points, radii, radii.copy())


def random_tree(seed, arteries=random_arteries):
    """The mask, its scan, and each side's truth."""
    rng = np.random.default_rng(seed)
    while True:
        lines = _warped(rng, arteries(rng))
        extent = rng.choice(["whole", "thin arch", "carotids"], p=(0.4, 0.3, 0.3))
        vessels, truths = _other_arteries(rng, lines, extent), {}
        for side in SIDES:
            own, truths[side] = _carotid(rng, lines, side, extent)
            own |= _clutter(rng, own, side, truths[side])
            vessels |= {f"{side} {name}": each for name, each in own.items()}
        if all(_is_clear(vessels, side, truth) for side, truth in truths.items()):
            break
    for side, truth in truths.items():
        _break(rng, vessels, side, truth)
    return *_draw(rng, vessels, _field_of_view(rng, vessels, truths), truths), truths


def _warped(rng, lines):
    if rng.random() < 0.5:
        swap = {"left": "right", "right": "left"}
        lines = {
            " ".join(swap.get(word, word) for word in name.split()): points * (-1, 1, 1)
            for name, points in lines.items()
        }
    waves, phases = rng.normal(0, 0.035, (3, 6)), rng.uniform(0, 7, 6)
    amplitudes = rng.normal(0, rng.uniform(0.5, 2.5), (6, 3))
    turn = Rotation.from_euler("xyz", rng.normal(0, (9, 5, 9)), degrees=True)
    scale, shift = rng.uniform(0.88, 1.12, 3), rng.uniform(-200, 200, 3)
    return {
        name: turn.apply(scale * points + np.sin(points @ waves + phases) @ amplitudes) + shift
        for name, points in lines.items()
    }


def _other_arteries(rng, lines, extent):
    radii = {name: mm * rng.uniform(0.85, 1.2) for name, mm in _RADII_MM.items()}
    if extent == "thin arch":
        radii |= {name: rng.uniform(*limits) for name, limits in _THIN_RADII_MM.items()}
    return {
        name: vessel(points, radii.get(name.split()[-1], 1.1) * rng.uniform(0.9, 1.1))
        for name, points in lines.items()
        if extent != "carotids" and not name.endswith(("cca", "ica", "eca"))
    }


def _carotid(rng, lines, side, extent):
    cca, ica, eca = (lines[f"{side} {name}"] for name in ("cca", "ica", "eca"))
    common = rng.uniform(2.8, 4.2)
    distal = np.clip(common * rng.normal(0.72, 0.06), 1.95, 0.88 * common)
    bulb = rng.uniform(0.85, 1.2) * common - distal
    external, taper = common * rng.uniform(0.48, 0.72), rng.choice([0, 1 / 200, 1 / 70])
    own = {
        "cca": vessel(cca, common),
        "ica": vessel(ica, distal + bulb * np.exp(-((along(ica) / rng.uniform(8, 14)) ** 2))),
        "eca": vessel(eca, np.maximum(external - taper * along(eca), 1)),
    }
    own["eca"] = own["eca"].kept(along(eca) < rng.choice([rng.uniform(18, 45), 200]))
    if extent == "carotids":
        own["ica"] = own["ica"].kept(along(ica) < along(ica)[-1] - 55)

    truth = Truth(cca[-1], 0, cca[-1], notes=[str(extent)])
    if rng.random() < 0.65:
        truth.percent = rng.uniform(25, min(80, 100 * (1 - 0.55 / distal)))
        name, at = ("ica", rng.uniform(9, 26))
        if rng.random() < 0.1:
            name, at = "cca", along(cca)[-1] - rng.uniform(12, 28)
        throat = distal * (1 - truth.percent / 100)
        truth.throat_mm = _narrow(rng, own[name], at, throat)
        if rng.random() < 0.15:
            truth.notes.append("no plaque")
            own[name].wall = own[name].lumen
    if rng.random() < 0.12 and own["eca"].along[-1] > 30:
        truth.notes.append("eca stenosis")
        _narrow(rng, own["eca"], rng.uniform(10, 18), rng.uniform(0.6, 1))
    if rng.random() < 0.05:
        truth.notes.append("occluded")
        truth.percent, truth.gradable = None, False
        own["ica"] = own["ica"].kept(own["ica"].along < rng.uniform(1, 10))
    return own, truth


def _narrow(rng, narrowed, at_mm, radius_mm):
    """Returns the throat's position."""
    depth = np.exp(-(((narrowed.along - at_mm) / rng.uniform(4.5, 8)) ** 4))
    off_axis = rng.uniform(-0.4, 0.4, 3) * (narrowed.wall[depth.argmax()] - radius_mm)
    narrowed.lumen = narrowed.lumen - (narrowed.lumen - radius_mm) * depth
    narrowed.points = narrowed.points + depth[:, None] * off_axis
    return narrowed.points[depth.argmax()]


def _clutter(rng, own, side, truth):
    """The ECA's branches, and what a model labels by mistake."""
    outward, extra = np.array([SIDES[side], 1, 1]), {}

    def twig(start, step, radius):
        step = np.multiply(step, outward) + rng.normal(0, 4, 3)
        return vessel(line(start, start + step / 2 + rng.normal(0, 2, 3), start + step), radius)

    eca = own["eca"]
    branches = {3: (-8, -12, -16), 12: (-12, -18, 4), 20: (4, -24, 10), 26: (12, 22, 14)}
    for at_mm, step in branches.items() if rng.random() < 0.5 else ():
        if rng.random() < 0.7 and at_mm + 6 < eca.along[-1]:
            at = np.searchsorted(eca.along, at_mm + rng.uniform(-2, 5))
            extra[f"branch {at_mm}"] = twig(eca.points[at], step, rng.uniform(0.8, 1.4))
    trunk = np.concatenate([own["cca"].points, own["ica"].points[:180]])
    radii = np.concatenate([own["cca"].wall, own["ica"].wall[:180]])
    if rng.random() < 0.15:
        truth.notes.append("false branch")
        start = own["cca"].points[-int(rng.uniform(50, 150))]
        extra["false branch"] = twig(start, (rng.uniform(-8, 20), -8, 24), rng.uniform(1, 2.4))
    if rng.random() < 0.25:
        radius, overlap = rng.uniform(2.5, 6), rng.uniform(0, 1.6)
        touch = int(rng.uniform(0.3, 0.95) * len(trunk))
        truth.notes.append(f"vein r{radius:.1f} o{overlap:.1f}")
        turn = rng.uniform(-0.3, 1.1)
        across = outward * (np.cos(turn), np.sin(turn), 0)
        reach, parting = rng.uniform(20, 250, 2), rng.uniform(40, 140)
        at = np.arange(max(touch - reach[0], 20), min(touch + reach[1], len(trunk) - 1), dtype=int)
        apart = radii[at] + radius - overlap + np.minimum(((at - touch) / parting) ** 2 * 2, 6)
        points = gaussian_filter(trunk[at] + apart[:, None] * across, (8, 0), mode="nearest")
        extra["vein"] = vessel(points, radius)
        if rng.random() < 0.4:
            extra["tributary"] = twig(points[len(points) // 2], (8, -14, 28), rng.uniform(1.5, 2.5))
    return extra


def _is_clear(vessels, side, truth):
    """No other vessel runs through the stenosis, which would leave it no true diameter."""
    for other in vessels.values():
        clear_mm = np.linalg.norm(other.points - truth.throat_mm, axis=1) - other.lumen
        if (
            truth.percent
            and not (other.points == truth.throat_mm).all(axis=1).any()
            and clear_mm.min() < 2.6
        ):
            return False
    # Nor does one run along inside the carotid.
    ica = vessels[f"{side} ica"].kept(slice(50, 220))
    for name, other in vessels.items():
        if name not in (f"{side} ica", f"{side} cca") and len(ica.points):
            apart_mm, nearest = KDTree(other.points).query(ica.points)
            if (apart_mm < np.maximum(ica.wall, other.wall[nearest])).sum() > 15:
                return False
    return True


def _break(rng, vessels, side, truth):
    if rng.random() < 0.2:
        name = rng.choice([name for name in vessels if name.startswith(side)][::-1][:9])
        broken = vessels[name]
        at = rng.integers(len(broken.points))
        half_mm = broken.wall[at] + rng.uniform(0.6, 4)
        vessels[name] = broken.kept(abs(broken.along - broken.along[at]) > half_mm)
        truth.notes.append(f"broken {name} at {broken.along[at]:.0f} of {broken.along[-1]:.0f}")
        near = {"cca": broken.along[-1] - broken.along[at] < 50, "ica": broken.along[at] < 70}
        truth.gradable &= not near.get(name.split()[1], name.endswith("eca") and at < 50)


def _field_of_view(rng, vessels, truths):
    points = np.concatenate([each.points for each in vessels.values()])
    low, high = points.min(axis=0) - 13, points.max(axis=0) + 13
    heights = [truth.bifurcation_mm[2] for truth in truths.values()]
    if rng.random() < 0.4:
        low[2] = max(low[2], min(heights) - rng.uniform(22, 110))
    if rng.random() < 0.4:
        high[2] = min(high[2], max(heights) + rng.uniform(35, 100))
    for truth in truths.values():
        truth.gradable &= bool(low[2] + 10 < truth.throat_mm[2] < high[2] - 20)
    return low, high


def _draw(rng, vessels, box, truths):
    """The union of a sphere at each point."""
    low, high = box
    in_plane = rng.uniform(0.38, 0.62)
    step = np.array([in_plane, in_plane, rng.uniform(0.45, 1)])
    shape = np.ceil((high - low) / step).astype(int)
    labels = np.zeros(shape[::-1], np.uint8)
    ragged = rng.random() < 0.3
    roughness = gaussian_filter(rng.normal(size=(48, 48, 48)), 1.2, mode="wrap")
    roughness = np.tile(roughness * ragged * 0.12 / roughness.std(), (3, 3, 3))
    for truth in truths.values():
        truth.notes += ["ragged"] * ragged
    spheres = [(2, v.kept(v.wall > v.lumen + 0.05), "wall") for v in vessels.values()]
    for label, each, radii in spheres + [(1, v, "lumen") for v in vessels.values()]:
        every = 1 + int(getattr(each, radii).min(initial=99) / 2.5)  # or the wall is scalloped
        for centre, radius in zip(
            (each.points - low)[::every], getattr(each, radii)[::every], strict=True
        ):
            first = np.ceil((centre - radius - 0.4) / step).astype(int).clip(0, shape)
            last = np.ceil((centre + radius + 0.4) / step).astype(int).clip(0, shape)
            x, y, z = ((np.arange(first[i], last[i]) * step[i] - centre[i]) ** 2 for i in range(3))
            rough = roughness[
                tuple(map(slice, first[::-1] % 48, (first % 48 + last - first)[::-1]))
            ]
            inside = z[:, None, None] + y[:, None] + x < (radius + rough) ** 2
            labels[tuple(map(slice, first[::-1], last[::-1]))][inside] = label
    if ragged:  # specks of false plaque on the wall
        on_wall = np.argwhere((labels[::3, :, 1:] == 1) & (labels[::3, :, :-1] == 0))
        for z, y, x in rng.choice(on_wall, 25) * (3, 1, 1):
            speck = labels[z : z + 2, y : y + 3, max(x - 1, 0) : x + 1]
            speck[speck == 0] = 2
    affine = np.diag([*step, 1.0])
    affine[:3, 3] = low
    return Volume(labels, affine), Volume(np.array([40, 380, 50], np.int16)[labels], affine)


def verdict(side, truth):
    """One of right, withheld, wrong and, where the mask does not allow a grade, declined."""
    if side is None:
        return "withheld" if truth.gradable else "declined"
    if (
        side.bifurcation_lps_mm
        and np.linalg.norm(side.bifurcation_lps_mm - truth.bifurcation_mm) > 20
    ):
        return "wrong"
    if side.stenosis_nascet_percent is None:
        return "withheld" if truth.gradable else "declined"
    if truth.percent is None:
        return "wrong"
    error = abs(side.stenosis_nascet_percent - truth.percent)
    # A ragged wall has waists of its own, which the true percentage does not know.
    exact = truth.percent and "ragged" not in truth.notes
    return "right" if error < (7 if exact else 10 if not truth.percent else 12) else "wrong"
