"""Tensor in, labels out: resampling, normalising and the sliding window."""
