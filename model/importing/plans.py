"""The few fields of nnU-Net v1 plans that inference needs. Case ids and paths are left behind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, PositiveFloat, ValidationError

from model.errors import Refused
from model.importing.unpickle import read_pickle
from model.inference.recipe import CtNormalisation, ZScore
from model.network.config import Preset, Triple
from model.tasks import TASKS

_Model = TypeVar("_Model", bound=BaseModel)


@dataclass(frozen=True)
class Plans:
    source: str  # completes "Preprocessing is ..."
    spacing_mm: tuple[float, float, float]  # already transposed
    transpose: Triple
    normalisation: CtNormalisation | ZScore


def find_plans(checkpoint: Path, preset: Preset) -> Plans | None:
    """From the checkpoint's sidecar, or a plans.pkl beside it or one folder up."""
    folder = checkpoint.absolute().parent
    places = [folder / f"{checkpoint.name}.pkl", folder / "plans.pkl", folder.parent / "plans.pkl"]
    refusals = []
    for path in filter(Path.is_file, places):
        try:
            return read_plans(path, preset)
        except Refused as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return None


def read_plans(path: Path, preset: Preset) -> Plans:
    """From a plans file or a sidecar. Refuses plans that belong to another task."""
    content = read_pickle(path)
    if isinstance(content, dict):
        content = content.get("plans", content)
    if not isinstance(content, dict):
        raise Refused(f"{path.name} holds no plans; name the right file with --plans.")
    fields = _checked(_Fields, content, path)
    check_fits(preset, path, fields.num_modalities, fields.num_classes)
    transpose = fields.transpose_forward or (0, 1, 2)
    if sorted(transpose) != [0, 1, 2]:
        raise Refused(f"The plans in {path.name} have an unsupported transpose_forward.")
    normalisation: CtNormalisation | ZScore = ZScore(masked=fields.masked)
    if fields.scheme == "CT":
        ct = _checked(_CtFields, fields.intensities, path)
        normalisation = CtNormalisation(
            ct.mean, ct.sd, ct.percentile_00_5, ct.percentile_99_5, masked=fields.masked
        )
    full_resolution = fields.plans_per_stage[max(fields.plans_per_stage)]
    return Plans(f"from {path.name}", full_resolution.current_spacing, transpose, normalisation)


def check_fits(preset: Preset, file: Path, channels: int, labels: int) -> None:
    wanted = len(TASKS[preset].channels), len(TASKS[preset].labels or {})
    if (channels, labels) != wanted:
        raise Refused(
            f"{file.name} is for {channels} channels and {labels} labels, but preset {preset} has"
            f" {wanted[0]} and {wanted[1]}."
        )


class _Finite(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Stage(_Finite):
    current_spacing: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class _CtFields(_Finite):
    mean: float
    sd: PositiveFloat
    percentile_00_5: float
    percentile_99_5: float


class _Fields(_Finite):
    """Every task that has plans has one channel, number 0."""

    plans_per_stage: Annotated[dict[int, _Stage], Field(min_length=1)]
    transpose_forward: Triple | None = None
    num_modalities: int
    num_classes: int  # without background
    scheme: Literal["CT", "nonCT"] = Field(validation_alias=AliasPath("normalization_schemes", 0))
    masked: bool = Field(validation_alias=AliasPath("use_mask_for_norm", 0))
    intensities: Any = Field(
        default=None, validation_alias=AliasPath("dataset_properties", "intensityproperties", 0)
    )
    # Anything else would mean a pipeline that we do not reproduce.
    preprocessor_name: Literal["GenericPreprocessor"] | None = None
    segmentation_export_params: None = None


def _checked(fields: type[_Model], content: object, path: Path) -> _Model:
    try:
        return fields.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "CT intensity statistics"
        fault = "lack" if problem["type"] in ("missing", "model_type") else "have an unsupported"
        raise Refused(f"The plans in {path.name} {fault} {where}.") from error
