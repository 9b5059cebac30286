"""Names the vessels of a tree: which are carotids, on which side, and which branch is the ICA."""
