import json
import zipfile

import pytest
import torch

from model.errors import Refused
from model.importing.checkpoint import read_weights
from tests.model.importing.files import Touches, write_checkpoint

STATE = {"weight": torch.arange(3.0)}


def test_a_file_from_the_authors_saver(shared):
    folder = shared / "pipeline/cases/checkpoint"
    state = read_weights(folder / "model_final_checkpoint.model")
    expected = json.loads((folder / "expected.json").read_text())["state_dict"]
    assert {key: value.flatten().tolist() for key, value in state.items()} == expected


def test_a_history_written_by_numpy_1(tmp_path):
    with (
        zipfile.ZipFile(write_checkpoint(tmp_path, STATE)) as new,
        zipfile.ZipFile(tmp_path / "old.model", "w") as old,
    ):
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core.", b"numpy.core."))
    assert b"numpy.core.multiarray" in (tmp_path / "old.model").read_bytes()
    assert read_weights(tmp_path / "old.model")["weight"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_a_checkpoint_is_not_run(tmp_path, zipped):
    content = {"state_dict": STATE, "extra": Touches(tmp_path / "ran")}
    torch.save(content, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(Refused, match="pathlib" if zipped else "not a PyTorch checkpoint"):
        read_weights(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"epoch": 1}, "neither"),
        ([1, 2], "neither"),
        ({"weight": torch.tensor(torch.nan)}, "not finite, in 'weight'"),
    ],
)
def test_unusable_contents(tmp_path, content, message):
    torch.save(content, tmp_path / "a.pt")
    with pytest.raises(Refused, match=message):
        read_weights(tmp_path / "a.pt")


def test_a_failed_download(tmp_path):
    path = write_checkpoint(tmp_path, STATE)
    for content in (path.read_bytes()[:500], b"<html>Quota exceeded</html>", b""):
        path.write_bytes(content)
        with pytest.raises(Refused, match="damaged"):
            read_weights(path)
    with pytest.raises(Refused, match="no checkpoint file"):
        read_weights(tmp_path)
