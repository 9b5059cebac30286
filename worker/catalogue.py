"""Models as the service knows them: by name, never by path."""

from pathlib import Path

from model.folder import LOCATOR_DIR, WEIGHTS_FILE, ModelFolder, UnknownModel, list_models


def named_model(name: str, models_dir: Path) -> ModelFolder:
    models = {folder.name: folder for folder in list_models(models_dir)}
    if name not in models:
        raise UnknownModel(name, list(models))
    return models[name]


def version_of(folder: ModelFolder) -> tuple[object, ...]:
    """Changes when the model is replaced, without reading its weights."""
    files = [folder.path / WEIGHTS_FILE, *sorted((folder.path / LOCATOR_DIR).glob("model.*"))]
    stamps = [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, files)]
    return (folder.path, folder.card.model_dump_json(), *stamps)
