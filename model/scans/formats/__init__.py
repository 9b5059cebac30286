"""Formats that keep a whole volume behind one header: NIfTI, NRRD and MetaImage."""
