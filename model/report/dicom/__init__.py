"""Results as DICOM objects that refer to the source slices."""
