"""POST /cases groups a listing as `segment` groups the same files on disk."""

from base64 import b64encode

import pydicom
import pytest

from model.cases.find import find_cases
from tests.app.cohort.files import nifti, series, voxels
from tests.model.tiny import tiny_model


def grouped(service, contents, model="tiny"):
    """Each case's file names, and the names whose first bytes were asked for."""
    names = list(contents)
    files = [{"name": name, "size": len(content)} for name, content in contents.items()]
    while True:
        answer = service.client.post("/cases", json={"model": model, "files": files}).json()
        for need in answer["needs"]:
            head = contents[names[need["file"]]][: need["bytes"]]
            files[need["file"]]["head"] = b64encode(head).decode()
        if not answer["needs"]:
            cases = {case["id"]: [names[n] for n in case["files"]] for case in answer["cases"]}
            return cases, [file["name"] for file in files if "head" in file]


def test_a_drop_gives_the_cases_that_the_folder_gives(service, tmp_path):
    series(tmp_path / "p1/thin", "a", 1, pixels=voxels(0, (90, 4, 4)))
    series(tmp_path / "p1/thick", "a", 2)
    for study in "bc":
        series(tmp_path / "two studies", study, pixels=voxels(0, (12, 4, 4)))
    for file in series(tmp_path / "long headers", "d").iterdir():
        image = pydicom.dcmread(file)
        image.private_block(0x19, "TEST", create=True).add_new(1, "OB", bytes(50_000))
        image.save_as(file)
    for name in ("n1.nii.gz", "n1_seg.nii.gz", "deep/n2.nii"):
        nifti(tmp_path / name)
    for name in (".DS_Store", "p1/thin/DICOMDIR", "p1/notes.txt", "viewer/run.exe"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("no scan")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]

    cases, asked = grouped(service, {str(f.relative_to(tmp_path)): f.read_bytes() for f in files})

    assert {name: len(own) for name, own in cases.items()} == {
        **{"deep/n2": 1, "long headers": 8, "n1": 1, "p1": 98},
        **{"two studies/b1_000": 12, "two studies/c1_000": 12},
    }
    assert list(cases) == [case.id for case in find_cases([tmp_path])]
    assert sum(name.startswith("p1/thin") for name in asked) <= 10
    assert not [name for name in asked if name.endswith((".gz", ".txt"))]


@pytest.mark.parametrize(
    ("channels", "scans"),
    [
        (["ct"], [["a.mhd", "a.zraw"], ["b.hdr", "b.img"], ["c.nii"], ["c.nii.gz"], ["d.zip"]]),
        (["ct", "pet"], [["a_0000.nii", "a_0001.nii"], ["b_0000.nii", "b_0001.nii"]]),
        (["ct", "pet"], [["ct_p01.nii", "pet_p01.nii"], ["ct_p02.nii", "pet_p02.nii"]]),
        (["t1", "t2"], [["all/a/t1.nii", "all/a/t2.nii"], ["all/b/t1.nii", "all/b/t2.nii"]]),
    ],
)
def test_files_that_belong_together_are_one_scan(service, channels, scans):
    model = "-".join(channels)
    tiny_model(service.folder / "models" / model, channels=channels)
    names = [name for scan in scans for name in scan]
    listing = {"model": model, "files": [{"name": name, "size": 9} for name in names]}
    cases = service.client.post("/cases", json=listing).json()["cases"]
    assert [[names[number] for number in case["files"]] for case in cases] == scans


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"not JSON", "invalid_request"),
        (b'{"files": [{"name": "a", "size": 1, "head": "a"}]}', "invalid_request"),
        (b'{"model": "none", "files": []}', "unknown_model"),
    ],
)
def test_a_bad_listing_is_refused(service, body, code):
    answer = service.client.post("/cases", content=body)
    assert (answer.status_code, answer.json()["error"]["code"]) == (422, code)
