"""Instance norm, with the activations and sums around it."""
