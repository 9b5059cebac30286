"""What the service can run, and the demo's sample."""

from fastapi import APIRouter
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from app.api.demo import sample_path
from app.api.errors import ApiError, documented
from app.api.gateway import TheGateway
from model.card import Validation
from model.folder import ModelFolder, list_models
from worker.catalogue import version_of

router = APIRouter(tags=["models"])

_hashes: dict[object, str] = {}  # by version: hashing a paper-size model takes half a second


class ModelView(BaseModel):
    name: str = Field(examples=["carotid"])
    description: str
    sha256: str = Field(description="Of the weights; every result repeats it.")
    synthetic: bool = Field(description="It learnt from synthetic scans alone.")
    channels: list[str] = Field(examples=[["ct"]])
    modalities: list[str] = Field(description="One for each channel.", examples=[["CT"]])
    labels: dict[int, str] = Field(examples=[{1: "vessel", 2: "plaque"}])
    licence: str
    validation: Validation | None


class ModelList(BaseModel):
    models: list[ModelView]
    default: str | None = Field(description="Used when none is named; null if it is not installed.")
    demo: bool = Field(description="Whether /demo/sample has a scan to try.")


@router.get("/models", summary="List models")
def get_models(gateway: TheGateway) -> ModelList:
    """A model that is put into the models folder is here at once."""
    settings = gateway.settings
    models = [_view(folder) for folder in list_models(settings.models_dir)]
    default = next((model.name for model in models if model.name == settings.model_for()), None)
    return ModelList(models=models, default=default, demo=settings.demo)


@router.get(
    "/demo/sample",
    summary="Download the demo's synthetic CTA",
    response_class=FileResponse,
    responses={200: {"content": {"application/gzip": {}}}, **documented(404)},
)
def get_sample(gateway: TheGateway) -> FileResponse:
    if not gateway.settings.demo:
        raise ApiError(404, "no_demo", "Only `bisegmamba serve --demo` has a sample.")
    path = sample_path(gateway.store)
    return FileResponse(path, media_type="application/gzip", filename=path.name)


def _view(folder: ModelFolder) -> ModelView:
    card, version = folder.card, version_of(folder)
    if version not in _hashes:
        _hashes[version] = folder.weights_sha256
    return ModelView(
        name=folder.name,
        description=card.description,
        sha256=_hashes[version],
        synthetic=card.synthetic,
        channels=list(card.channel_names),
        modalities=[channel.modality for channel in card.channels],
        labels=card.labels,
        licence=card.licence,
        validation=card.validation,
    )
