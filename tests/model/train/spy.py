"""The training command, noting in `OUT/<rank>.json` each step's images and the weights after it."""

import json
import os
import sys
from pathlib import Path

from model.train.__main__ import app
from model.train.loop.step import Step

seen = {"images": [], "weights": []}


def noting(step, images, classes, rate, take=Step.__call__):
    loss = take(step, images, classes, rate)
    seen["images"].append(images.sum().item())
    seen["weights"].append(sum(p.double().sum().item() for p in step.network.parameters()))
    out = Path(sys.argv[sys.argv.index("--out") + 1])
    (out / f"{os.environ['RANK']}.json").write_text(json.dumps(seen))
    return loss


if __name__ == "__main__":
    Step.__call__ = noting
    app()
