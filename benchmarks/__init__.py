"""Each stage and interface timed beside its baseline, in one run: `python -m benchmarks`."""
