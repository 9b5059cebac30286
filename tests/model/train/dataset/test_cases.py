import lzma

import pytest

from model.errors import Refused
from tests.model.images import write_dicom
from tests.model.train.datasets import make_case, plan_for, save, write_dataset


def test_a_mask_left_beside_dicom_is_never_taken_for_the_image(tmp_path, capsys):
    image, labels = make_case(0)
    (tmp_path / "images").mkdir()
    save(labels, write_dicom(image, tmp_path / "images/c0") / "drawn.nii")
    save(labels, tmp_path / "labels/c0.nii")
    with pytest.raises(Refused, match="1 error"):
        plan_for(tmp_path)
    assert "2 series" in capsys.readouterr().err


def test_an_image_may_have_any_suffix_that_the_service_reads(tmp_path):
    write_dataset(tmp_path, 3, image="images/c{}.hdr", label="labels/c{}_mask.seg.nrrd")
    save(make_case(3)[1], tmp_path / "labels/c3.hdr")
    save(make_case(3)[0], tmp_path / "c3.nii")
    (tmp_path / "images/c3.nii.xz").write_bytes(lzma.compress((tmp_path / "c3.nii").read_bytes()))
    plan = plan_for(tmp_path, labels="a,b", validation_share=0, test_share=0)
    assert plan.training == ("c0", "c1", "c2", "c3")
