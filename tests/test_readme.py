"""The README's commands, run as they are written but for the port and the length of training."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import pytest

from model.folder import find_model
from model.phantom.dataset import write_phantoms
from tests.app.service import Service, environment, eventually
from tests.model.importing import files

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```\w+\n(.*?)```", README, re.DOTALL)


def block(containing):
    (found,) = (text for text in BLOCKS if containing in text)
    return found


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = environment() | {"PATH": path, "no_proxy": "127.0.0.1"}
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=env, text=True)


def test_make_demo_and_the_curl_calls(tmp_path, tool):
    tool("curl")
    service = Service(tmp_path, (), {}, {}, celery=False)
    try:
        # This environment stands in for the .venv that `make setup` would build.
        make = f"{tool('make')} -C {ROOT} --assume-old=setup BIN={Path(sys.executable).parent}"
        command = block("make demo").splitlines()[0].replace("make", make, 1)
        service.start("bash", "-c", command, BISEGMAMBA_PORT=str(service.port))
        eventually(lambda: "curl -F" in service.log())
        job = json.loads(shell(block("curl").replace("8000", str(service.port)), tmp_path))
    finally:
        service.kill_everything()
    assert job["result"]["model"]["synthetic"]
    assert job["result"]["carotid"]["left"]["lumen_volume_ml"] > 1
    mask, scan = map(
        nibabel.load, (tmp_path / "mask.nii.gz", tmp_path / "data/demo-phantom.nii.gz")
    )
    assert mask.shape == scan.shape


def test_training_a_carotid_model_and_using_it(tmp_path):
    train, _, segment = block("model.train").splitlines()
    write_phantoms(tmp_path / "dataset", 0, 3)
    shutil.copytree(tmp_path / "dataset/imagesTr", tmp_path / "studies")
    brief = "--size compact --epochs 1 --steps-per-epoch 1 --spacing 2 2 2"
    shell(f"{train} {brief}\n{segment}", tmp_path)
    assert len((tmp_path / "results/volumes.csv").read_text().splitlines()) == 4


def test_importing_a_checkpoint(tmp_path):
    checkpoint = files.write_checkpoint(tmp_path, files.weights("carotid"))
    files.write_pickle(checkpoint.with_name("plans.pkl"), files.plans())
    shell(block("bisegmamba import").splitlines()[1], checkpoint.parent)
    assert find_model("carotid", checkpoint.parent / "models").card.is_carotid


def test_the_python_example(tmp_path, shared):
    shutil.copy(min(shared.glob("data/hippocampus/imagesTs/*.nii.gz")), tmp_path / "scan.nii.gz")
    (tmp_path / "example.py").write_text(block("import Segmenter"))
    assert "Anterior" in shell("python example.py", tmp_path)
    assert (tmp_path / "out/mask.nii.gz").exists()


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
