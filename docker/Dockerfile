# Three images: gateway (no torch), worker (CUDA) and worker-cpu. Build from the repository's root.

# CUDA's version is the one in the wheel of the torch that constraints.txt names.
FROM nvidia/cuda:13.0.2-devel-ubuntu22.04 AS cuda

FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 \
	PIP_CONSTRAINT=/etc/constraints.txt \
	PIP_DISABLE_PIP_VERSION_CHECK=1 \
	PIP_ROOT_USER_ACTION=ignore \
	PYTHONUNBUFFERED=1 \
	BISEGMAMBA_DATA_DIR=/data \
	BISEGMAMBA_MODELS_DIR=/models \
	XDG_CACHE_HOME=/cache \
	TRITON_CACHE_DIR=/cache/triton
# A new volume takes the owner and mode of the folder that it covers.
RUN useradd --uid 10001 --create-home bisegmamba \
	&& install -d -o bisegmamba -g bisegmamba -m 700 /data /models /cache
WORKDIR /home/bisegmamba
COPY constraints.txt /etc/constraints.txt
RUN --mount=source=pyproject.toml,target=/src/pyproject.toml \
	--mount=source=docker/requirements.py,target=/src/docker/requirements.py \
	python /src/docker/requirements.py >/tmp/requirements.txt \
	&& pip install -r /tmp/requirements.txt

FROM base AS wheel
RUN --mount=target=/src pip wheel --no-deps --wheel-dir /wheel /src

FROM base AS gateway
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER 10001
ENV BISEGMAMBA_HOST=0.0.0.0
EXPOSE 8000
CMD ["bisegmamba", "serve"]

FROM base AS worker-cpu
# That index lacks the pinned versions of what torch requires, so those come from the usual one.
RUN pip install --no-deps --index-url https://download.pytorch.org/whl/cpu torch \
	&& pip install torch
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER 10001
ENV BISEGMAMBA_DEVICE=cpu
CMD ["bisegmamba", "worker"]

FROM base AS worker
# The compiler stays: Triton builds its launchers with it at run time.
RUN apt-get update \
	&& apt-get install -y --no-install-recommends g++ \
	&& rm -rf /var/lib/apt/lists/*
RUN pip install torch
# nvcc is borrowed for this one step; at run time torch brings the CUDA libraries.
RUN --mount=from=cuda,source=/usr/local/cuda-13.0,target=/usr/local/cuda \
	--mount=source=docker/install-mamba.sh,target=/src/install-mamba.sh \
	CUDA_HOME=/usr/local/cuda PATH="/usr/local/cuda/bin:$PATH" bash /src/install-mamba.sh python
RUN --mount=from=wheel,source=/wheel,target=/wheel pip install --no-deps /wheel/*.whl
USER 10001
ENV BISEGMAMBA_DEVICE=cuda
CMD ["bisegmamba", "worker"]
