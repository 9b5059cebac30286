#!/usr/bin/env bash
# Builds mamba-ssm and causal-conv1d against the torch of the given Python. Needs nvcc and g++.
set -euo pipefail
python=${1:?usage: install-mamba.sh PYTHON}

torch=$("$python" - <<'PY'
import sys
import torch

if torch.version.cuda is None:
    sys.exit("mamba-ssm needs a CUDA build of torch.")
if torch.__version__ >= (2, 14):
    sys.exit("mamba-ssm does not build against torch 2.14 or later.")
print(torch.__version__.split("+")[0])
PY
)

"$python" -m pip install ninja packaging setuptools wheel
# An isolated build would compile against another torch, and then fail at import.
PATH="$(dirname "$(command -v "$python")"):$PATH" "$python" -m pip install --no-build-isolation \
  "torch==$torch" causal-conv1d==1.7.0 mamba-ssm==2.3.2.post1
