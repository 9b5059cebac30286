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


@pytest.mark.parametrize("pattern", ["images/c{}/c{}_{}.nii", "images/c{}_{2}.nii"])
def test_a_mask_left_among_the_channels_is_no_input(tmp_path, pattern):
    for number in range(2):
        image, labels = make_case(number)
        save(labels, tmp_path / f"labels/c{number}.nii")
        for ending, volume in {"t1": image, "flair": image, "seg": labels}.items():
            save(volume, tmp_path / pattern.replace("{2}", ending).format(number, number, ending))
    assert plan_for(tmp_path).card.channel_names == ("flair", "t1")
    assert plan_for(tmp_path, channels="t1,flair,seg").card.channel_names == ("t1", "flair", "seg")


def test_leftovers_of_unpacking_and_converting_are_passed_over(tmp_path):
    write_dataset(tmp_path, 2)
    (tmp_path / "images/batch1.7z").touch()
    save(make_case(0)[0], tmp_path / "images/c0.hdr")
    assert plan_for(tmp_path, validation_share=0, test_share=0).training == ("c0", "c1")


def test_a_mask_with_any_name_never_becomes_a_channel(tmp_path, capsys):
    write_dataset(tmp_path, 2, "c{}/ct.nii", "c{}/seg.nii")
    write_dataset(tmp_path, 2, "c{}/ct.nii", "c{}/by_anna.nii")
    with pytest.raises(Refused, match="2 error"):
        plan_for(tmp_path)
    assert "One of its images is a mask" in capsys.readouterr().err
