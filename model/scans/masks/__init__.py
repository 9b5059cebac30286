"""The parts of `read_labels`: each kind of mask file, its values, and its place on the scan."""
