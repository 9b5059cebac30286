"""Optimisation, from one step to a whole resumable schedule. Reads no scan files."""
