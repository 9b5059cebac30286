"""Synthetic head-and-neck CTA with labels and true measurements. Needs no torch.

The phantoms vary far more than patients do, so that a network trained on them takes a patient for
one more variation (domain randomisation, as in SynthSeg: Billot et al., 2023).
"""
