"""The gateway's settings, on top of those it shares with workers."""

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt

from model.scans.limits import MAX_UPLOAD_BYTES
from worker.settings import WorkerSettings


class GatewaySettings(WorkerSettings):
    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    # In a container: the host's address that its port is published on. Compose fills it from
    # BISEGMAMBA_PUBLISH, which left in a shell must not lift the check for a plain `serve`.
    container_published_on: str | None = None
    api_key: str | None = Field(None, pattern=r"^[!-~]+$", repr=False)
    demo: bool = False
    max_queued: PositiveInt = 1000
    max_upload: ByteSize = ByteSize(MAX_UPLOAD_BYTES)
    min_free: ByteSize = ByteSize(2**30)  # kept for the results of jobs already accepted
    upload_timeout_s: PositiveFloat = 120  # of silence
    retention_days: PositiveFloat | None = None
