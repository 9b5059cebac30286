"""Keeps a result on disk, for the command line and the service alike. Needs no torch."""
