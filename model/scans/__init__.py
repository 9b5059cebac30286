"""Files to volumes with geometry, and back."""
