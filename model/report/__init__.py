"""Mask and scan to measurements, pictures and DICOM objects."""
