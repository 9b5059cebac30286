"""On PYTHONPATH, this makes a real worker meet a fault that the upload's name chooses.

The name is FAULT.LABEL.nii.gz. Each start of a stage is noted in $FAULTS/LABEL.STAGE.
"""

import os
import signal
import sys
import threading
import time
from pathlib import Path


def install(notes):
    import torch

    from model import Segmenter

    current = threading.local()
    real_read, real_predict, real_finish = Segmenter.read, Segmenter.predict, Segmenter.finish

    def note(stage):
        """How many times the stage has now begun."""
        path = notes / f"{current.label}.{stage}"
        with path.open("a") as file:
            file.write("x")
        return path.stat().st_size

    def hold(between_windows):
        while not (notes / f"{current.label}.go").exists():
            between_windows()
            time.sleep(0.02)

    def read(self, files, *args, **kwargs):
        current.fault, current.label, *_ = [*files[0].name.split("."), ""]
        note("read")
        scan = real_read(self, files, *args, **kwargs)
        if current.fault == "bug":
            raise ValueError(f"cannot parse {current.label}")
        return scan

    def predict(self, scan, progress, **options):
        is_first = note("predict") == 1
        match current.fault:
            case "slow":
                hold(lambda: progress("predict", 0.5))
            case "kill":
                hold(lambda: progress("predict", 0.5))
                os.kill(os.getpid(), signal.SIGKILL)
            case "hang" if is_first:
                threading.Event().wait()
            case "oom_once" if is_first:
                raise torch.OutOfMemoryError("CUDA out of memory")
            case "oom":
                raise torch.OutOfMemoryError("CUDA out of memory")
            case "illegal_access" if is_first:
                raise torch.AcceleratorError("CUDA error: an illegal memory access")
        return real_predict(self, scan, progress, **options)

    def finish(self, *args, **kwargs):
        note("finish")
        if current.fault == "slow_finish":
            hold(lambda: None)
        return real_finish(self, *args, **kwargs)

    Segmenter.read, Segmenter.predict, Segmenter.finish = read, predict, finish


if sys.orig_argv[-2:] == ["-m", "worker"]:
    install(Path(os.environ["FAULTS"]))
