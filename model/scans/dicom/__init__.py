"""DICOM files to series, and a series to a volume."""
