import numpy as np
import pytest
import SimpleITK as sitk

from model.errors import Refused
from tests.model.train.datasets import edit_voxels, plan_for, save, write_dataset


def shrink_label_one(voxels):
    voxels.flat[np.flatnonzero(voxels == 1)[20:]] = 0
    return voxels


def test_every_problem_is_listed_at_once_by_file(tmp_path, capsys):
    write_dataset(tmp_path, 12)
    (tmp_path / "labels/c0.nii").unlink()
    elsewhere = sitk.ReadImage(tmp_path / "labels/c1.nii")
    elsewhere.SetOrigin((500, 0, 0))
    save(elsewhere, tmp_path / "labels/c1.nii")
    edit_voxels(tmp_path / "labels/c2.nii", lambda voxels: np.uint8([0, 1, 5])[voxels])
    edit_voxels(tmp_path / "labels/c3.nii", shrink_label_one)
    (tmp_path / "images/c4.nii").write_text("not a scan")
    (tmp_path / "images/c5.nii").unlink()
    edit_voxels(tmp_path / "images/c6.nii", np.zeros_like)

    with pytest.raises(Refused, match="6 error"):
        plan_for(tmp_path, preset="carotid")

    said = capsys.readouterr().err
    for line in (
        "Error: images/c0.nii: It has no label",
        "Error: labels/c1.nii: The mask does not overlap",
        "Error: labels/c2.nii: Unknown value 5",
        "Warning: labels/c3.nii: Outlying volume: vessel is 0.02 mL",
        "Error: images/c4.nii: ",
        "Error: labels/c5.nii: It has no image",
        "Error: images/c6.nii: The scan is empty",
    ):
        assert line in said
    assert "c7" not in said


def test_a_scan_in_other_units_among_cts_is_a_warning(tmp_path, capsys):
    write_dataset(tmp_path, 5)
    for number in range(4):
        edit_voxels(tmp_path / f"images/c{number}.nii", lambda v: np.where(v < 0, -1000, v))
    assert plan_for(tmp_path).card.channels[0].modality == "CT"
    assert "Warning: images/c4.nii: Unlike most cases it has no air" in capsys.readouterr().err


def test_the_test_folder_is_never_opened(tmp_path):
    write_dataset(tmp_path, 4, "imagesTr/c{}.nii", "labelsTr/c{}.nii")
    for folder in ("imagesTs", "labelsTs"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "c9.nii").write_text("would be refused if it were read")
    plan = plan_for(tmp_path)
    assert sorted(plan.training + plan.validation) == ["c0", "c1", "c2", "c3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"labels": ', "cannot be read as JSON"),
        ("[]", "not valid"),
        ('{"labels": {"vessel": "one"}}', "not valid in labels"),
        ('{"labels": {"1": "wall", "2": "wall"}}', "same name"),
        ('{"labels": {"vessel": 1, "plaque": 1}}', "shares its value"),
        ('{"labels": {"background": 0}}', "no label but background"),
    ],
)
def test_a_bad_description_is_refused_with_its_cause(text, cause, tmp_path):
    write_dataset(tmp_path, 2)
    (tmp_path / "dataset.json").write_text(text)
    with pytest.raises(Refused, match=cause):
        plan_for(tmp_path)
