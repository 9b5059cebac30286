"""Analytic vessels in patient space (LPS mm), and their masks on any grid."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from model.scans.volume import Volume

STEP_MM = 0.1
SPACING_XYZ_MM = (0.5, 0.5, 0.7)


@dataclass(frozen=True)
class Tube:
    points: np.ndarray
    diameters: np.ndarray
    label: int = 1
    hu: int = 350
    stretch: np.ndarray | None = None  # along a slit, by how much it is longer than it is wide

    @property
    def along(self):
        return np.arange(len(self.points)) * STEP_MM

    def at_height(self, z):
        """The sample where the tube first reaches that height."""
        return int(np.argmax(self.points[:, 2] >= z))

    def narrowed(self, z, diameter, length=14, shift=(0, 0, 0), width=None, turn=0):
        """With a smooth stenosis, whose throat may lie off the axis, and be `width` one way."""
        phase = (self.along - self.along[self.at_height(z)]) / length
        depth = np.where(abs(phase) < 0.5, np.cos(np.pi * phase) ** 2, 0)
        stretch = None
        if width:
            axis = np.gradient(self.points, axis=0)[self.at_height(z)]
            major = np.cross(axis, (np.cos(turn), np.sin(turn), 0))
            stretch = depth[:, None] * (width - diameter) * major / np.linalg.norm(major)
        return replace(
            self,
            points=self.points + depth[:, None] * shift,
            diameters=self.diameters + depth * (diameter - self.diameters),
            stretch=stretch,
        )

    def scaled(self, widest):
        return replace(self, diameters=self.diameters * widest / self.diameters.max())

    def mapped(self, matrix, shift=(0, 0, 0)):
        stretch = None if self.stretch is None else self.stretch @ matrix.T
        return replace(self, points=self.points @ matrix.T + shift, stretch=stretch)

    def part(self, low=-np.inf, high=np.inf):
        keep = (self.points[:, 2] >= low) & (self.points[:, 2] <= high)
        return replace(self, points=self.points[keep], diameters=self.diameters[keep])

    def sleeve(self, low, high, thickness, hu=90):
        """Plaque around a stretch of this tube. Draw it before the lumen."""
        part = self.part(low, high)
        return Tube(part.points, part.diameters + 2 * thickness, label=2, hu=hu)

    @property
    def volume_ml(self):
        return (np.pi * self.diameters**2 / 4).sum() * STEP_MM / 1000


def tube(*knots):
    """A smooth tube through knots of (x, y, z, diameter)."""
    knots = np.array(knots, float)
    chord = np.append(0, np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1).cumsum())
    spline = CubicSpline(chord, knots[:, :3], bc_type="natural")
    fine = np.linspace(0, chord[-1], 4000)
    arc = np.append(0, np.linalg.norm(np.diff(spline(fine), axis=0), axis=1).cumsum())
    even = np.interp(np.arange(0, arc[-1], STEP_MM), arc, fine)
    return Tube(spline(even), np.interp(even, chord, knots[:, 3]))


def moved(tubes, degrees_xyz=(0, 0, 0), shift=(0, 0, 0)):
    turn = Rotation.from_euler("xyz", degrees_xyz, degrees=True)
    return [each.mapped(turn.as_matrix(), shift) for each in tubes]


def mirrored(tubes):
    return [each.mapped(np.diag([-1, 1, 1])) for each in tubes]


def left_carotid(ica=5.0, eca=4.0):
    """The common and internal carotid as one tube, and the external. They part at z = 0."""
    trunk = tube(
        (22, 0, -45, 7), (23, 0, -12, 7), (24, 1, 0, 7.5), (26, 5, 10, max(ica, 6)),
        (27, 8, 20, ica), (27, 9, 40, ica), (26, 8, 70, ica),
    )  # fmt: skip
    return trunk, tube((24, 1, 0, eca), (22, -4, 10, eca), (21, -7, 22, eca), (22, -8, 60, eca))


def arch_to_siphon(joined_above=False):
    """Left and right (trunk, external), and every other artery from the arch to the skull."""
    upper = [
        (23, 0, -12, 7), (24, 1, 0, 7.5), (26, 5, 10, 6), (27, 8, 20, 5), (27, 9, 45, 5),
        (26, 8, 72, 5), (20, 0, 82, 4.5), (14, -6, 88, 4), (13, -8, 100, 3.5), (13, -17, 105, 1.5),
        (13, -16, 113, 3), (13, -7, 117, 3),
    ]  # fmt: skip
    left = tube((6, 2, -125, 7), (14, 0, -95, 7), (21, 0, -55, 7), *upper)
    (right,) = mirrored([tube((17, 0, -88, 7), (21, 0, -55, 7), *upper)])
    external = left_carotid()[1]
    paired = [
        tube((30, 8, -80, 3.5), (20, 16, -55, 3.5), (16, 18, 0, 3.5), (17, 20, 55, 3.5),
             (10, 22, 75, 3.2), (0, 14, 92, 3.2)),
        tube((22, -4, 10, 2), (20, -13, 6, 1.8), (16, -16, -14, 1.5)),
        tube((21, -7, 24, 2.4), (20, -18, 30, 2), (24, -32, 34, 2)),
    ]  # fmt: skip
    others = [
        tube((-14, -22, -160, 26), (-10, -12, -132, 26), (10, 8, -126, 25), (22, 30, -140, 23),
             (22, 34, -160, 22)),
        tube((-10, -12, -130, 12), (-14, -4, -105, 12), (-17, 0, -88, 11)),
        tube((-17, 0, -88, 9), (-30, 8, -80, 9), (-48, 8, -74, 8), (-70, 6, -82, 8)),
        tube((16, 16, -125, 9), (22, 11, -95, 9), (30, 8, -80, 9), (48, 8, -74, 8),
             (70, 6, -82, 8)),
        tube((0, 14, 92, 3.5), (0, 8, 117, 3.5)),
        *paired,
        *mirrored(paired),
    ]  # fmt: skip
    if joined_above:
        ring = [
            tube((13, -7, 117, 2.5), (7, -13, 120, 2.2), (0, -15, 121, 2)),
            tube((13, -7, 117, 2), (8, 4, 117, 1.8), (0, 8, 117, 2)),
            tube((13, -7, 117, 3), (24, -7, 120, 2.8), (38, -4, 124, 2.5)),
        ]
        others += ring + mirrored(ring)
    return (left, external), (right, *mirrored([external])), others


def draw(tubes, spacing=SPACING_XYZ_MM, box=None, margin=4.0):
    """The mask and a scan of soft tissue, on an LPS grid over `box` or around the tubes."""
    if box is None:
        box = (
            np.min([(t.points - t.diameters[:, None] / 2).min(0) for t in tubes], 0) - margin,
            np.max([(t.points + t.diameters[:, None] / 2).max(0) for t in tubes], 0) + margin,
        )
    low, high = np.array(box, float)
    shape = np.rint((high - low) / spacing).astype(int)
    labels, hu = np.zeros(shape[::-1], np.uint8), np.full(shape[::-1], 40, np.int16)
    for each in tubes:
        size = max(40, int(each.diameters.max() / STEP_MM))
        for start in range(0, len(each.points), size):
            # One sample more at each end shows which voxels lie beyond this piece.
            first, last = max(start - 1, 0), min(start + size, len(each.points) - 1)
            points, radii = each.points[first : last + 1], each.diameters[first : last + 1] / 2
            stretch = 0 * points if each.stretch is None else each.stretch[first : last + 1]
            excess = np.linalg.norm(stretch, axis=1)
            reach = (radii + excess / 2).max()
            ends = np.array([points.min(0) - reach, points.max(0) + reach])
            begin, stop = np.ceil((ends - low) / spacing).astype(int).clip(0, shape)
            index = np.mgrid[tuple(map(slice, begin, stop))].reshape(3, -1).T
            apart, nearest = KDTree(points).query(low + index * spacing)
            if excess.any():
                major = stretch[nearest] / excess[nearest, None].clip(min=1e-9)
                across = ((low + index * spacing - points[nearest]) * major).sum(axis=1)
                squeeze = (radii / (radii + excess / 2).clip(min=1e-9))[nearest]
                apart = np.sqrt((apart**2 - across**2 * (1 - squeeze**2)).clip(min=0))
            inside = (apart <= radii[nearest]) & (nearest > 0) & (nearest < len(points) - 1)
            where = tuple(index[inside].T[::-1])
            labels[where], hu[where] = each.label, each.hu
    affine = np.diag([*spacing, 1.0])
    affine[:3, 3] = low
    return Volume(labels, affine), Volume(hu, affine)


def in_air(scan, centre_x=0.0, radius=50):
    """The scan as a round neck with air about it."""
    _, y, x = np.ogrid[tuple(map(slice, scan.voxels.shape))]
    x, y = (index * scan.affine[i, i] + scan.affine[i, 3] for i, index in enumerate((x, y)))
    return replace(scan, voxels=np.where(np.hypot(x - centre_x, y) < radius, scan.voxels, -1000))
