"""Blending the windows' predictions into a volume."""
