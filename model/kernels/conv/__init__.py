"""Dense, depthwise and pointwise convolutions."""
