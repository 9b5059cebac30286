"""Fused operations, each a Triton version beside its plain torch twin."""
