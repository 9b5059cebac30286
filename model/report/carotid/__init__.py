"""Per-side carotid measurements from a vessel and plaque mask."""
