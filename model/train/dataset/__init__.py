"""Labelled scans on disk: finding, checking and splitting them."""
