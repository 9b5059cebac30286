import pytest

from tests.model.tiny import tiny_model

LABELS = {1: "inner", 2: "outer"}


@pytest.fixture(scope="package")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    tiny_model(folder / "first", labels=LABELS, synthetic=True)
    tiny_model(folder / "second", labels=LABELS, seed=1)
    tiny_model(folder / "pair", labels=LABELS, channels=("t1", "t2"), modality="MR")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
