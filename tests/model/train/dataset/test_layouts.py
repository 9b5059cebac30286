"""However a dataset is saved, the same voxels and classes reach the cache."""

import numpy as np
import pytest
import SimpleITK as sitk

from model.cases.lists import read_list
from model.errors import Refused
from model.scans.itk import from_image
from model.train.options import Options
from model.train.patches.cache import Cache
from model.train.preparing import plan_run, prepare_run
from model.train.run import IGNORED, Run
from tests import necks
from tests.model.images import write_dicom
from tests.model.train.datasets import (
    CPU,
    edit_voxels,
    make_case,
    plan_for,
    save,
    write_dataset,
    write_segments,
)

COUNT = 3
V2 = {"channel_names": {"0": "CTA"}, "labels": {"background": 0, "vessel": 1, "plaque": 2}}
NAMED = {"modality": {"0": "CT"}, "labels": {"0": "background", "1": "Vessel", "2": "Plaque"}}
LISTED = NAMED | {
    "training": [
        {"image": f"./imagesTr/c{n}.nii.gz", "label": f"./labelsTr/c{n}.nii.gz"}
        for n in range(COUNT)
    ]
}


def nnunet_v2(root):
    write_dataset(root, COUNT, "imagesTr/c{}_0000.nii.gz", "labelsTr/c{}.nii.gz", V2)


def nnunet_v1(root):
    write_dataset(root, COUNT, "imagesTr/c{}_0000.nii.gz", "labelsTr/c{}.nii.gz", LISTED)


def decathlon_from_a_mac(root):
    write_dataset(root, COUNT, "imagesTr/c{}.nii.gz", "labelsTr/c{}.nii.gz", NAMED)
    (root / "imagesTr/._c0.nii.gz").write_bytes(b"resource fork")
    (root / "labelsTr/notes.txt").write_text("drawn in 2024")


def plain_with_role_words(root):
    write_dataset(root, COUNT, "Images/img_c{}.mha", "Labels/c{}_seg.nrrd")
    return {"preset": "carotid"}


def plaque_numbered_first(root):
    write_dataset(root, COUNT)
    for path in (root / "labels").iterdir():
        edit_voxels(path, lambda voxels: np.uint8([0, 7, 1])[voxels])
    return {"labels": "1=plaque, 7=vessel"}


def stored_in_other_orientations(root):
    for number in range(COUNT):
        image, labels = make_case(number)
        save(sitk.DICOMOrient(image, "RAS"), root / f"images/c{number}.nii")
        save(sitk.DICOMOrient(labels, "PIL"), root / f"labels/c{number}.nii")
    return {"preset": "carotid"}


def dicom_with_slicer_segments(root):
    (root / "images").mkdir(parents=True)
    for number in range(COUNT):
        image, labels = make_case(number)
        write_dicom(image, root / f"images/c{number}")
        drawn = {"Plaque": 2, "vessel": 1} if number % 2 else {"Vessel": 1, "plaque_1": 2}
        write_segments(labels, root / f"labels/c{number}.seg.nrrd", drawn)


def segments_among_plain_masks(root, drawn=("plaque", "vessel")):
    write_dataset(root, COUNT)
    (root / "labels/c0.nii").unlink()
    write_segments(
        make_case(0)[1], root / "labels/c0.seg.nrrd", dict(zip(drawn, (2, 1), strict=True))
    )


def a_file_for_each_structure(root, pattern="labels/c{}/{}.nii", image="images/c{}.nii"):
    for number in range(COUNT):
        scan, labels = make_case(number)
        save(scan, root / image.format(number))
        save(labels > 0, root / pattern.format(number, "Vessel"))
        save((labels == 2) * 255, root / pattern.format(number, "plaque"))


def flat_structures(root):
    a_file_for_each_structure(root, "masks/c{}_{}.nrrd")


def structures_beside_each_scan(root):
    a_file_for_each_structure(root, "c{}/{}.nii", "c{}/ct.nii")
    return {"preset": "carotid"}


def as_totalsegmentator(root):
    a_file_for_each_structure(root, "c{}/segmentations/{}.nii", "c{}/ct.nii")


def a_folder_for_each_case(root):
    write_dataset(root, COUNT, "c{}/imaging.nii.gz", "c{}/segmentation.nii.gz")
    return {"preset": "carotid"}


def masks_beside_scans(root):
    write_dataset(root, COUNT, "c{}.nii", "c{}_seg.nii", V2)


def any_folder_beside_the_masks(root):
    write_dataset(root, COUNT, "CT/c{}.nii", "ground_truth/c{}.nii", V2)


def a_mask_among_each_study_s_slices(root):
    for number in range(COUNT):
        scan, labels = make_case(number)
        volume = from_image(scan)
        necks.series(root / f"c{number}", volume.voxels, volume.affine, f"T{number}")
        save(labels, root / f"c{number}/mask.nii.gz")
    return {"preset": "carotid"}


def monai_lists_of_folders(root):
    pairs = [{"image": f"c{n}/ct.nii", "label": f"c{n}/drawn.nii"} for n in range(COUNT)]
    lists = {"training": pairs[:2], "validation": pairs[2:], "test": ["c9/ct.nii"]}
    write_dataset(root, COUNT, "c{}/ct.nii", "c{}/drawn.nii", V2 | lists)


def dicom_seg_in_each_study(root):
    for number in range(COUNT):
        scan, labels = map(from_image, make_case(number))
        slices = necks.series(root / f"c{number}", scan.voxels, scan.affine, f"T{number}")
        drawn = np.uint8([0, 2, 1])[labels.voxels]
        necks.dicom_seg(root / f"c{number}/drawn", slices, drawn, {1: "Plaque", 2: "Vessel"})


def default_names_and_scaled_values(root):
    write_dataset(root, COUNT)
    edit_voxels(root / "labels/c0.nii", lambda voxels: np.float32([0, 0.988, 2.024])[voxels])
    (root / "labels/c1.nii").unlink()
    write_segments(make_case(1)[1], root / "labels/c1.seg.nrrd", {"Segment": 1, "Segment_1": 2})
    return {"labels": "vessel,plaque"}


def prepared(root, **flags):
    options, run = Options(test_share=0, **flags), Run(root / "model")
    dataset, plan = plan_run(root, options, CPU)
    prepare_run(run, dataset, plan, options, CPU)
    return plan, Cache(run.cache)


@pytest.mark.parametrize(
    "write",
    [
        nnunet_v2,
        nnunet_v1,
        decathlon_from_a_mac,
        plain_with_role_words,
        plaque_numbered_first,
        stored_in_other_orientations,
        dicom_with_slicer_segments,
        segments_among_plain_masks,
        a_file_for_each_structure,
        flat_structures,
        structures_beside_each_scan,
        as_totalsegmentator,
        a_folder_for_each_case,
        masks_beside_scans,
        any_folder_beside_the_masks,
        a_mask_among_each_study_s_slices,
        monai_lists_of_folders,
        dicom_seg_in_each_study,
        default_names_and_scaled_values,
    ],
)
def test_every_layout_gives_the_same_carotid_cases(write, tmp_path):
    plan, cache = prepared(tmp_path, **write(tmp_path) or {})

    assert plan.card.is_carotid
    assert plan.card.regions == {"foreground": (1, 2)}
    (scheme,) = plan.card.recipe.normalisation
    for number in range(COUNT):
        voxels, labels = map(sitk.GetArrayFromImage, make_case(number))
        expected = (voxels.clip(scheme.low, scheme.high) - scheme.mean) / scheme.sd
        np.testing.assert_allclose(cache.image(f"c{number}")[0], expected, atol=2e-3)
        np.testing.assert_array_equal(cache.classes(f"c{number}"), labels)


def test_segment_names_are_not_guessed_onto_the_numbers_of_plain_masks(tmp_path):
    segments_among_plain_masks(tmp_path, ("cyst", "kidney"))
    with pytest.raises(Refused, match=r"c1\.nii has numbers"):
        plan_for(tmp_path)


def test_channels_are_matched_by_name_and_not_by_sorted_order(tmp_path):
    for number in range(COUNT):
        image, labels = make_case(number)
        save(labels, tmp_path / f"labels/c{number}-seg.nii")
        for ending in ("t1n", "t1c", "t2w", "t2f"):
            channel = image * -1 if ending == "t2f" else image
            save(channel, tmp_path / f"images/c{number}/c{number}-{ending}.nii")

    plan, cache = prepared(tmp_path, preset="brats")

    assert [channel.name for channel in plan.card.channels] == ["t2w", "t2f", "t1n", "t1c"]
    inside = cache.image("c0")[:, cache.classes("c0") == 1].mean(1)
    assert (inside > 0).tolist() == [True, False, True, True]
    assert plan.card.regions == {
        "whole_tumour": (1, 2, 3),
        "tumour_core": (1, 3),
        "enhancing_tumour": (3,),
    }


def test_a_plain_folder_names_its_channels_and_labels_after_what_it_holds(tmp_path):
    for ending in ("adc", "t2"):
        write_dataset(tmp_path, COUNT, f"images/c{{}}_{ending}.nii")
    card = plan_for(tmp_path).card
    assert [(c.name, c.modality) for c in card.channels] == [("adc", "MR"), ("t2", "MR")]
    assert card.labels == {1: "label_1", 2: "label_2"}


def test_regions_and_the_ignore_label_of_nnunet_v2(tmp_path):
    labels = {"background": 0, "organ": [1, 2], "tumour": 2, "ignore": 3}
    write_dataset(tmp_path, COUNT, about={"labels": labels})
    edit_voxels(tmp_path / "labels/c0.nii", lambda v: np.concatenate([v[:-2], v[-2:] * 0 + 3]))

    plan, cache = prepared(tmp_path)

    assert plan.card.labels == {1: "label_1", 2: "tumour"}
    assert plan.card.regions == {"organ": (1, 2)}
    assert (cache.classes("c0")[-2:] == IGNORED).all()


def test_a_4d_decathlon_image_and_a_healthy_case(tmp_path):
    about = NAMED | {"modality": {"0": "CT", "1": "T2"}}
    write_dataset(tmp_path, COUNT, "imagesTr/c{}.nii", "labelsTr/c{}.nii", about)
    for path in (tmp_path / "imagesTr").iterdir():
        image = sitk.ReadImage(path)
        save(sitk.JoinSeries(image, image * -1), path)
    edit_voxels(tmp_path / "labelsTr/c1.nii", np.zeros_like)

    plan, cache = prepared(tmp_path, validation_share=0)

    assert [one.scheme for one in plan.card.recipe.normalisation] == ["ct", "zscore"]
    voxels = sitk.GetArrayFromImage(make_case(1)[0])
    np.testing.assert_allclose(
        cache.image("c1")[1], (voxels.mean() - voxels) / voxels.std(), atol=2e-3
    )
    assert cache.spot("c1", np.random.default_rng(0)) is None


def test_4d_files_need_their_channels_named_and_pass_the_names_on(tmp_path, capsys):
    write_dataset(tmp_path, COUNT)
    for path in (tmp_path / "images").iterdir():
        save(sitk.JoinSeries([sitk.ReadImage(path)] * 4), path)
    with pytest.raises(Refused):
        plan_for(tmp_path, preset="brats")
    assert "name them in their stored order" in capsys.readouterr().err
    options, run = Options(channels="flair,t1,t1ce,t2"), Run(tmp_path / "model")
    prepare_run(run, *plan_run(tmp_path, options, CPU), options, CPU)
    assert (
        read_list(run.folder / "test.csv", None, several_channels=True)[0].series
        == options.channels
    )


def test_monai_s_validation_list_is_the_validation_set(tmp_path):
    monai_lists_of_folders(tmp_path)
    assert plan_for(tmp_path, test_share=0).validation == ("c2",)


def test_default_names_stay_apart_and_white_is_one(tmp_path):
    for number in range(COUNT):
        image, labels = make_case(number)
        for dataset in ("slicer", "white"):
            save(image, tmp_path / f"{dataset}/images/c{number}.nii")
        drawn = {"Segment": 1, "Segment_1": 2}
        write_segments(labels, tmp_path / f"slicer/labels/c{number}.seg.nrrd", drawn)
        save((labels == 1) * (255 if number else 1), tmp_path / f"white/labels/c{number}.nii")
    assert plan_for(tmp_path / "slicer").card.labels == {1: "label_1", 2: "label_2"}
    assert plan_for(tmp_path / "white").card.labels == {1: "label_1"}


def test_folders_named_as_parts_are_those_parts(tmp_path):
    write_dataset(tmp_path, 2, "train/images/a{}.nii", "train/labels/a{}.nii", V2)
    for part, name in (("val", "b7"), ("test", "c8")):
        for folder, volume in zip(("images", "labels"), make_case(int(name[1])), strict=True):
            save(volume, tmp_path / part / folder / f"{name}.nii")
    plan = plan_for(tmp_path)
    assert (plan.training, plan.validation) == (("train/a0", "train/a1"), ("val/b7",))
