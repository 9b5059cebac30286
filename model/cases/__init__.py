"""Says which files are one case, and whose. It reads names and headers, never voxels."""
