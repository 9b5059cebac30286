"""`python -m benchmarks [NAME…]` prints the table that docs/performance.md quotes."""

import argparse
from importlib import import_module

from benchmarks.table import HEADER

NAMES = (
    "network",
    "pipeline",
    "search",
    "memory",
    "training",
    "files",
    "measuring",
    "evaluating",
    "service",
    "reviewing",
    "commands",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}")
    print(HEADER)
    for name in parser.parse_args().names or NAMES:
        for row in import_module(f"benchmarks.{name}").rows():
            print(row, flush=True)
