import pytest

from model.errors import Refused
from tests.model.images import write_dicom
from tests.model.train.datasets import make_case, plan_for, save


def test_a_mask_left_beside_dicom_is_never_taken_for_the_image(tmp_path, capsys):
    image, labels = make_case(0)
    (tmp_path / "images").mkdir()
    save(labels, write_dicom(image, tmp_path / "images/c0") / "drawn.nii")
    save(labels, tmp_path / "labels/c0.nii")
    with pytest.raises(Refused, match="1 error"):
        plan_for(tmp_path)
    assert "2 series" in capsys.readouterr().err
