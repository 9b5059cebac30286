"""Models as the service knows them: by name, never by path."""

from pathlib import Path

from model.folder import WEIGHTS_FILE, ModelFolder, UnknownModel, list_models


def named_model(name: str, models_dir: Path) -> ModelFolder:
    models = {folder.name: folder for folder in list_models(models_dir)}
    if name not in models:
        raise UnknownModel(name, list(models))
    return models[name]


def version_of(folder: ModelFolder) -> tuple[object, ...]:
    """Changes when the model is replaced, without reading its weights."""
    weights = (folder.path / WEIGHTS_FILE).stat()
    return (folder.path, folder.card.model_dump_json(), weights.st_ino, weights.st_mtime_ns)
