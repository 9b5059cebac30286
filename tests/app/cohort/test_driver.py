import json
import shutil
import threading

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from filelock import FileLock

from app.cli import watch
from model.segmenter import Segmenter
from tests import necks
from tests.app.cli.running import refusal, run, succeed, table
from tests.app.cohort.files import nifti, series, voxels


@pytest.fixture
def segment(models, out):
    """The command's arguments."""
    return lambda *more, model="first": ("segment", *more, "--model", models / model, "--out", out)


def mask_of(folder):
    return np.asarray(nibabel.load(folder / "mask.nii.gz").dataobj)


def edit(path, count):
    """Leaves `count` voxels of label 1, as another tool would save them."""
    image = sitk.ReadImage(path)
    labels = np.zeros(image.GetSize()[::-1], np.uint8)
    labels.flat[:count] = 1
    edited = sitk.GetImageFromArray(labels)
    edited.CopyInformation(image)
    for key in image.GetMetaDataKeys():
        if key.startswith("Segment"):
            edited.SetMetaData(key, image.GetMetaData(key))
    sitk.WriteImage(edited, path)
    return path.read_bytes()


def test_a_failure_is_a_row_and_the_rest_match_the_python_api(tmp_path, out, segment, models):
    root = tmp_path / "cohort"
    scan = nifti(root / "=cmd.nii.gz")
    (root / "bad.nii.gz").write_text("junk")
    series(root / "p1/a", "a", 1, SeriesDescription="Native")
    series(root / "p1/b", "a", 2, SeriesDescription="Neck CTA 0.6")
    series(root / "p2", "b", SeriesDescription="Native")

    assert refusal(*segment(root, "--series", "cta")).startswith("2 of 4 scans failed")

    rows = table(out)
    statuses = {name: row["status"] for name, row in rows.items()}
    assert statuses == {"'=cmd": "succeeded", "bad": "failed", "p1": "succeeded", "p2": "failed"}
    assert "No series matches" in rows["p2"]["error"]
    segmenter = Segmenter.load(models / "first")
    for name, source in {"'=cmd": scan, "p1": root / "p1/b"}.items():
        expected = segmenter.segment(source)
        assert np.array_equal(mask_of(out / rows[name]["folder"]).T, expected.mask_volume.voxels)
        assert float(rows[name]["inner_ml"]) == expected.volumes_ml["inner"]
        assert (rows[name]["model_sha256"], rows[name]["synthetic"]) == (
            segmenter.weights_sha256,
            "true",
        )
    assert not any(b"secret" in file.read_bytes().lower() for file in out.rglob("*.*"))


def test_a_rerun_skips_what_is_done_even_after_the_scans_moved(tmp_path, out, segment):
    nifti(tmp_path / "old/a.nii.gz")
    series(tmp_path / "old/b")
    succeed(*segment(tmp_path / "old"))
    before = (out / "volumes.csv").read_bytes()
    assert succeed(*segment(tmp_path / "old")).count("already done") == 2
    assert (out / "volumes.csv").read_bytes() == before

    shutil.copytree(tmp_path / "old", tmp_path / "new", copy_function=shutil.copy)
    (out / "b/mask.nii.gz").unlink()
    shown = succeed(*segment(tmp_path / "new"))
    assert "a: already done" in shown
    assert "b: segmented" in shown
    assert list(table(out)) == ["a", "b"]


def test_results_inside_a_study_are_not_taken_for_scans(tmp_path, models):
    study = series(tmp_path / "study")
    arguments = ("segment", study, "--model", models / "first", "--out", study / "results")
    succeed(*arguments)
    (study / "screenshot.png").write_text("a picture")
    assert "study: already done" in succeed(*arguments)


def test_equal_names_never_collide_within_a_run_or_across_runs(tmp_path, out, segment):
    scans = [
        nifti(tmp_path / name, seed)
        for seed, name in enumerate(["a/s.nii", "a/S.nii.gz", "b/s.nii"])
    ]
    succeed(*segment(*scans[:2]))
    succeed(*segment(scans[2]))
    assert {row["path"]: row["folder"] for row in table(out).values()} == dict(
        zip(map(str, scans), ["s", "S-2", "s-3"], strict=True)
    )


def test_a_listed_id_stays_inside_out(tmp_path, out, segment):
    nifti(tmp_path / "a.nii")
    (tmp_path / "list.csv").write_text(
        "id,path\n../up,a.nii\nvolumes.csv,a.nii\ngone,b.nii\nnone,\n"
    )
    refusal(*segment(tmp_path / "list.csv"))
    rows = table(out)
    assert [row["folder"] for row in rows.values()] == ["_up", "volumes.csv-2", "", ""]
    assert "no file or folder" in rows["gone"]["error"]


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd"])
def test_an_edited_mask_is_measured_and_never_overwritten(tmp_path, out, segment, name):
    scan = nifti(tmp_path / "a.nii.gz")
    succeed(*segment(scan, "--export", "seg_nrrd"))
    predicted, original = table(out)["a"], (out / "a" / name).read_bytes()

    for count, options in [(7, ()), (9, ("--overwrite",))]:
        edited = edit(out / "a" / name, count)
        succeed(*segment(scan, *options, model="second"))
        row = table(out)["a"]
        assert (out / "a" / name).read_bytes() == edited
        assert (row["edited"], float(row["inner_ml"]), row["inner_low_ml"]) == (
            "true",
            count / 1000,
            "",
        )
        assert row["model_sha256"] == predicted["model_sha256"]
        assert json.loads((out / "a/report.json").read_text())["volumes_ml"]["outer"] == 0
        assert sitk.GetArrayFromImage(sitk.ReadImage(out / "a/mask.seg.nrrd")).sum() == count

    (out / "a" / name).write_bytes(original)
    succeed(*segment(scan))
    assert table(out)["a"] == predicted


def test_dicom_results_follow_an_edit(tmp_path, out, segment):
    scan = series(tmp_path / "a")
    succeed(*segment(scan, "--export", "dicom_sr"))
    before = pydicom.dcmread(out / "a/seg.dcm")
    edit(out / "a/mask.nii.gz", 5)
    succeed(*segment(scan))
    seg = pydicom.dcmread(out / "a/seg.dcm")
    assert seg.pixel_array.sum() == 5
    assert seg.SegmentSequence[0].SegmentAlgorithmType == "SEMIAUTOMATIC"
    assert seg.SOPInstanceUID != before.SOPInstanceUID
    assert seg.SOPInstanceUID.encode() in (out / "a/sr.dcm").read_bytes()


def test_a_mask_is_replaced_only_when_told(tmp_path, out, segment):
    scan = nifti(tmp_path / "a.nii.gz")
    succeed(*segment(scan, "--export", "seg_nrrd"))
    first, row = mask_of(out / "a"), table(out)["a"]
    assert "other weights" in refusal(*segment(scan, model="second"))
    assert table(out)["a"] == row
    nifti(scan, seed=1)
    assert "files have changed" in refusal(*segment(scan))
    assert np.array_equal(mask_of(out / "a"), first)

    succeed(*segment(scan, "--overwrite", model="second"))
    assert not np.array_equal(mask_of(out / "a"), first)
    assert table(out)["a"]["model"] == "second"
    assert not (out / "a/mask.seg.nrrd").exists()


def test_a_new_series_rule_counts_only_where_it_picks_another_series(tmp_path, out, segment):
    series(tmp_path / "p/a", number=1, SeriesDescription="Native")
    series(tmp_path / "p/b", number=2, SeriesDescription="CTA")
    scans = tmp_path / "p", nifti(tmp_path / "n.nii")
    succeed(*segment(*scans, "--series", "2"))
    for rule in (("--series", "cta"), ()):
        assert succeed(*segment(*scans, *rule)).count("already done") == 2
    refusal(*segment(*scans, "--series", "native"))
    assert [row["status"] for row in table(out).values()] == ["failed", "succeeded"]
    assert "another series" in table(out)["p"]["error"]


def test_an_interrupted_run_keeps_its_table_and_resumes(tmp_path, out, segment, monkeypatch):
    scans = [nifti(tmp_path / f"{name}.nii") for name in "abcdefgh"]

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(watch, "_lines", interrupt)
        assert run(*segment(*scans)).status == 130
    done = set(table(out))
    assert done == {path.parent.name for path in out.rglob("mask.nii.gz")}
    assert 0 < len(done) < len(scans)
    assert succeed(*segment(*scans)).count("already done") == len(done)


def test_channels_give_one_mask_whatever_their_order_or_naming(tmp_path, out, segment):
    named = [nifti(tmp_path / "a_t2.nii", 2), nifti(tmp_path / "a_t1.nii", 1)]
    numbered = [nifti(tmp_path / "b_0000.nii", 1), nifti(tmp_path / "b_0001.nii", 2)]
    swapped = [nifti(tmp_path / "c_0000.nii", 2), nifti(tmp_path / "c_0001.nii", 1)]
    lone = nifti(tmp_path / "d_t1.nii")
    refusal(*segment(*named, *numbered, *swapped, lone, model="pair"))
    assert np.array_equal(mask_of(out / "a"), mask_of(out / "b"))
    assert not np.array_equal(mask_of(out / "a"), mask_of(out / "c"))
    assert "needs 2 channels" in table(out)["d"]["error"]


def test_a_detached_header_brings_its_data(tmp_path, out, segment):
    sitk.WriteImage(sitk.GetImageFromArray(voxels(0)), tmp_path / "a.mhd")
    succeed(*segment(tmp_path))
    (tmp_path / "a.raw").write_bytes(voxels(1).tobytes())
    assert "files have changed" in refusal(*segment(tmp_path))


def test_the_next_scan_is_read_during_a_prediction(tmp_path, segment, monkeypatch):
    read, predict = Segmenter.read, Segmenter.predict
    both = threading.Barrier(2, timeout=60)
    reads = iter([lambda: None, both.wait])
    predictions = iter([both.wait, lambda: None])
    monkeypatch.setattr(Segmenter, "read", lambda *a, **k: (next(reads)(), read(*a, **k))[1])
    monkeypatch.setattr(
        Segmenter, "predict", lambda *a, **k: (next(predictions)(), predict(*a, **k))[1]
    )
    succeed(*segment(nifti(tmp_path / "a.nii"), nifti(tmp_path / "b.nii")))


def test_a_fault_that_is_no_scan_s_own_ends_the_run(tmp_path, out, segment):
    scans = nifti(tmp_path / "a.nii"), nifti(tmp_path / "b.nii")
    assert "no device 'abacus'" in refusal(*segment(*scans, "--device", "abacus"))
    with FileLock(out / ".lock"):
        assert "Another run" in refusal(*segment(*scans))
    assert run(*segment(*scans)).status == 0


def test_a_failed_row_stays_until_its_scan_is_tried_again_or_removed(tmp_path, out, segment):
    root = tmp_path / "cohort"
    series(root / "p1/a", number=1)
    series(root / "p1/b", number=2)
    (root / "s.nii").write_text("junk")
    refusal(*segment(root))
    failed = table(out)

    succeed(*segment(nifti(tmp_path / "s.nii")))
    rows = table(out)
    assert list(rows) == ["s-2", "p1", "s"]
    assert [rows[name]["error"] for name in failed] == [row["error"] for row in failed.values()]

    (root / "s.nii").unlink()
    (tmp_path / "list.csv").write_text("id,path,series\nC1,cohort/p1,2\n")
    succeed(*segment(tmp_path / "list.csv"))
    assert list(table(out)) == ["C1", "s-2"]


def test_a_run_on_other_scans_changes_no_row(tmp_path, out, segment):
    edited, changed = nifti(tmp_path / "a.nii"), nifti(tmp_path / "b.nii")
    succeed(*segment(edited, changed, "--export", "seg_nrrd"))
    edit(out / "a/mask.seg.nrrd", 3)
    (out / "a/mask.nii.gz").unlink()
    refusal(*segment(edited, nifti(changed, seed=1)))
    before = table(out)
    succeed(*segment(nifti(tmp_path / "c.nii")))
    assert {name: table(out)[name] for name in "ab"} == before


def test_notes_saved_beside_the_slices_do_not_cost_an_edit_its_row(tmp_path, out, segment):
    scan = series(tmp_path / "a")
    succeed(*segment(scan))
    edit(out / "a/mask.nii.gz", 5)
    for name in ("notes.txt", "Screenshot.PNG", "desktop.ini"):
        (scan / name).write_text("plaque on the left")
    succeed(*segment(scan))
    assert table(out)["a"]["inner_ml"] == "0.005"


def test_an_edit_follows_its_scan_when_a_second_study_or_a_list_renames_it(tmp_path, out, segment):
    root = tmp_path / "cohort"
    series(root / "p1/DICOM/ST1", "a")
    series(root / "p2", "b")
    for stray in ("AUTORUN.INF", "DICOMDIR"):
        (root / "p1" / stray).write_text("of the disc")
    succeed(*segment(root))
    edit(out / "p1/mask.nii.gz", 5)

    series(root / "p1/DICOM/ST2", "c", pixels=voxels(7))
    succeed(*segment(root))
    edits = {name: row["edited"] for name, row in table(out).items()}
    assert edits == {"p1": "true", "p1/DICOM/ST2": "false", "p2": "false"}

    (root / "list.csv").write_text("id,path\nC1,p1/DICOM/ST1\n")
    succeed(*segment(root / "list.csv"))
    assert list(table(out)) == ["C1", "p1/DICOM/ST2", "p2"]
    assert table(out)["C1"]["inner_ml"] == "0.005"
    succeed(*segment(root))
    assert table(out)["p1/DICOM/ST1"]["edited"] == "true"


@pytest.mark.parametrize("copy", ["Copy of p01", "p01 (1)", "z"])
def test_a_copy_of_a_study_never_takes_its_edit(tmp_path, out, segment, copy):
    root = tmp_path / "studies"
    series(root / "p01")
    succeed(*segment(root))
    edit(out / "studies/mask.nii.gz", 5)
    shutil.copytree(root / "p01", root / copy)
    for scans in (root / copy, root):
        succeed(*segment(scans))
    edits = {row["path"]: row["edited"] for row in table(out).values()}
    assert edits == {str(root / "p01"): "true", str(root / copy): "false"}


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.seg.nrrd"])
def test_a_mask_that_is_saved_again_unchanged_is_not_edited(tmp_path, out, segment, name):
    scan = nifti(tmp_path / "a.nii.gz")
    succeed(*segment(scan, "--export", "seg_nrrd"))
    before = table(out)
    image = sitk.ReadImage(out / "a" / name)
    again = sitk.Cast(sitk.DICOMOrient(image, "PIL"), sitk.sitkInt16)
    for key in (key for key in image.GetMetaDataKeys() if key.startswith("Segment")):
        again.SetMetaData(key, image.GetMetaData(key))
    sitk.WriteImage(again, out / "a" / name)
    assert "already done" in succeed(*segment(scan, "--export", "report_html"))
    assert table(out) == before
    edit(out / "a" / name, 3)
    assert "a: edited" in succeed(*segment(scan))


def test_a_table_that_no_run_left_is_kept(tmp_path, out, segment):
    scans = nifti(tmp_path / "a.nii"), nifti(tmp_path / "b.nii")
    out.mkdir()
    (out / "volumes.csv").write_text("my own volumes")
    assert "kept as" in succeed(*segment(scans[0]))
    assert "kept as" not in succeed(*segment(*scans))
    annotated = (out / "volumes.csv").read_text() + "checked on Monday\n"
    (out / "volumes.csv").write_text(annotated)
    succeed(*segment(*scans, "--overwrite"))
    kept = {path.name: path.read_text() for path in out.glob("volumes.*.csv")}
    assert kept == {"volumes.kept-1.csv": "my own volumes", "volumes.kept-2.csv": annotated}
    assert list(table(out)) == ["a", "b"]


def test_masks_beside_their_scans_are_not_segmented(tmp_path, out, segment):
    root, neck = tmp_path / "cohort", necks.neck(slices=8)
    series(root / "p1")
    nifti(root / "p2.nii.gz")
    for name in ("p1/seg.nii.gz", "p2_mask.nii.gz", "p2 by Anna.nii.gz"):
        necks.nifti(root / name, neck.mask, neck.affine)
    assert "2 file(s) named as masks: seg.nii.gz, p2_mask.nii.gz" in run(*segment(root)).stdout
    rows = table(out)
    assert "a mask and not a scan" in rows.pop("p2 by Anna")["error"]
    assert {name: row["status"] for name, row in rows.items()} == dict.fromkeys(
        ["p1", "p2"], "succeeded"
    )


def test_a_name_that_is_not_valid_unicode_is_remembered(tmp_path, segment):
    scan = nifti(tmp_path / "M\udcfcller.nii")
    succeed(*segment(scan))
    assert "already done" in succeed(*segment(scan))
