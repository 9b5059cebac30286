"""Each carotid's lumen and plaque as closed surfaces, in a zip of binary STL files."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from skimage.measure import marching_cubes, mesh_surface_area

from model.report.carotid.measure import voxels_by_side
from model.report.schema import Report
from model.scans.volume import Volume

_TISSUES = {1: "lumen", 2: "plaque"}
_SMOOTHING_VOXELS = 0.9  # the Gaussian's SD: enough to level the steps between slices
_MARGIN_VOXELS = 4
_LEAST_CONTRAST = 0.08  # by which a voxel's centre stays on its own side of the level 0.5
_LARGEST_OFFSET_VOXELS = 0.1
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def write_surfaces(report: Report, mask: Volume, scan: Volume, path: Path) -> None:
    assert report.carotid
    parts = voxels_by_side(report.carotid, mask, scan)
    # 3D Slicer reads the coordinate system from the header, which has room for 80 bytes.
    header = f"SPACE=LPS {report.file_note}".encode()[:80].ljust(80)
    mark = "synthetic_" if report.model.synthetic else ""
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for side in report.carotid.sides:
            for label, tissue in _TISSUES.items():
                voxels = parts[side][np.take(mask.voxels, parts[side]) == label]
                if len(voxels):
                    archive.writestr(
                        f"{mark}{side}_{tissue}.stl", header + _facets(_surface_mm(mask, voxels))
                    )


def _surface_mm(mask: Volume, voxels: NDArray[np.intp]) -> NDArray[np.floating]:
    """[triangle, corner, 3] around these flat indices, anticlockwise when seen from outside."""
    voxel_zyx = np.stack(np.unravel_index(voxels, mask.voxels.shape), axis=1)
    corner = voxel_zyx.min(axis=0) - _MARGIN_VOXELS
    inside = np.zeros(voxel_zyx.max(axis=0) - corner + 1 + _MARGIN_VOXELS, np.float32)
    inside[tuple((voxel_zyx - corner).T)] = 1
    once = gaussian_filter(inside, _SMOOTHING_VOXELS)
    # Adding back the smoothed residual keeps a thin vessel from shrinking.
    field = once + gaussian_filter(inside - once, _SMOOTHING_VOXELS)
    field = np.where(
        inside, field.clip(min=0.5 + _LEAST_CONTRAST), field.clip(max=0.5 - _LEAST_CONTRAST)
    )
    vertex_zyx, triangles, outward, _ = marching_cubes(field, 0.5)
    # Rounding the voxels' corners costs a thin plaque volume, which an even offset gives back.
    lost = len(voxels) - abs(np.linalg.det(vertex_zyx[triangles].astype(float)).sum()) / 6
    offset = min(lost / mesh_surface_area(vertex_zyx, triangles), _LARGEST_OFFSET_VOXELS)
    vertex_zyx = vertex_zyx + offset * outward
    corners_mm = apply_affine(mask.affine, (vertex_zyx + corner)[:, ::-1])[triangles]
    return corners_mm if np.linalg.det(mask.affine) > 0 else corners_mm[:, ::-1]


def _facets(corners_mm: NDArray[np.floating]) -> bytes:
    facets = np.zeros(len(corners_mm), _FACET)
    first, second, third = corners_mm.swapaxes(0, 1)
    normals = np.cross(second - first, third - first)
    facets["normal"] = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    facets["corners"] = corners_mm
    return len(facets).to_bytes(4, "little") + facets.tobytes()
