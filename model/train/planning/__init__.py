"""From a checked dataset to every setting of a run."""
