"""Prints the project's dependencies without torch: all that the gateway needs.

The worker images add the torch that suits them. Reading pyproject.toml alone, before the source is
copied, keeps the slow image layers cached when only code has changed.
"""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if not re.match(r"(torch|triton)\b", requirement):
        print(requirement)
