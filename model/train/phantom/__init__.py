"""Synthetic neck CTA with labels and true measurements. Needs no torch."""
