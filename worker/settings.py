"""What a worker is told, by flags or `BISEGMAMBA_*` variables. The gateway adds to it."""

from pathlib import Path
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from model.errors import Refused
from model.folder import default_model, default_models_dir
from model.kernels import ScanBackend

PREFIX = "BISEGMAMBA_"


class WorkerSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("data")
    models_dir: Path = Field(default_factory=default_models_dir)
    default_model: str | None = None
    broker_url: str | None = Field(None, pattern=r"^rediss?://", repr=False)
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    scan_backend: ScanBackend = "auto"
    exhaustive: bool = False
    jobs_at_once: int | None = Field(None, ge=1, le=3)  # by default 3 on a GPU and 1 on the CPU
    heartbeat_timeout_s: PositiveFloat = 30
    stall_timeout_s: PositiveFloat = 1800
    visibility_timeout_s: PositiveInt = 6 * 3600

    def model_for(self, named: str | None = None) -> str:
        """The default is looked up each time, so a newly installed `carotid` takes over at once."""
        return named or self.default_model or default_model(self.models_dir)

    @classmethod
    def from_flags(cls, **flags: object) -> Self:
        """Flags that were given win over the environment."""
        try:
            given = {name: value for name, value in flags.items() if value is not None}
            return cls(**given)  # type: ignore[arg-type]
        except ValidationError as error:
            problem = error.errors()[0]
            name = PREFIX + str(problem["loc"][0]).upper()
            raise Refused(f"{name} is not valid: {problem['msg']}.") from None
