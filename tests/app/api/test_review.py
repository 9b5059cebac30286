"""Correcting, undoing and accepting over HTTP. The jobs are stored as a worker would have."""

import csv
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from model.scans.boxes import block_of
from model.scans.volume import Volume
from tests import necks
from tests.app.inputs import nifti, small_scan
from tests.app.results import carotids, nifti_bytes, store_job
from tests.model.report.dicom.reading import assert_valid, groups_of, number


@pytest.fixture
def job(stalled):
    """A left stenosis of 70 %."""
    return store_job(stalled, *carotids())


@pytest.fixture
def neck(stalled):
    """A small DICOM job and its mask, with a speck that is in neither carotid."""
    made = necks.neck(slices=12)
    made.mask[5, 50:52, 47:49] = 1
    mask = Volume(made.mask, made.affine)
    return store_job(stalled, mask, Volume(made.scan, made.affine), dicom=True), mask


def put(service, job, mask, **fields):
    content = mask if isinstance(mask, bytes) else nifti_bytes(mask)
    return service.client.put(f"{job}/mask", files={"file": ("m.nii.gz", content)}, data=fields)


def left_percent(response):
    assert response.status_code == 200, response.text
    return response.json()["result"]["carotid"]["left"]["stenosis_nascet_percent"]


def voxels(service, path):
    return np.asarray(nifti(service.client.get(path).content).dataobj).T


def row(service, job):
    table = service.client.get("/jobs.csv").content.decode("utf-8-sig")
    return {r["job"]: r for r in csv.DictReader(io.StringIO(table))}[job.rpartition("/")[2]]


def test_a_correction_is_measured_exported_accepted_and_undone(stalled, job):
    get, (predicted, _), (wider, _) = stalled.client.get, carotids(), carotids(2.5)
    first, files = get(job), {name: get(f"{job}/{name}").content for name in ("mask", "report")}
    assert left_percent(first) == pytest.approx(70, abs=4)
    assert "corrected" not in get(f"{job}/report_html").text
    assert [row(stalled, job)[key] for key in ("edited", "review_status")] == ["false", "open"]

    corrected = put(stalled, job, wider, reader="=Zoë <b>")
    assert left_percent(corrected) == pytest.approx(50, abs=4)
    assert corrected.json() == get(job).json()
    assert corrected.json()["result"]["correction"]["reader"] == "=Zoë <b>"
    np.testing.assert_array_equal(voxels(stalled, f"{job}/mask"), wider.voxels)
    assert b"corrected" in nifti(get(f"{job}/mask").content).header["descrip"].item()
    printed = get(f"{job}/report_html").text
    assert "revision 1, corrected by =Zoë &lt;b&gt;" in printed
    assert f"neck.nii.gz, job {first.json()['id']}" in printed
    links = corrected.json()["links"]
    assert {name: get(links[f"predicted_{name}"]).content for name in files} == files

    decision = {"status": "accepted", "reader": "Ben", "note": "Checked."}
    assert stalled.client.patch(f"{job}/review", json=decision).json()["attention"] == []
    accepted = row(stalled, job)
    columns = ("edited", "review_status", "reader", "review_note", "left_stenosis_nascet_percent")
    expected = ["true", "accepted", "Ben", "Checked.", str(left_percent(corrected))]
    assert [accepted[key] for key in columns] == expected

    undone = stalled.client.post(f"{job}/undo").json()
    assert undone["result"] == first.json()["result"]
    assert [
        (e["action"], e["reader"], e["revision"], e["status"]) for e in undone["review"]["history"]
    ] == [
        ("correct", "=Zoë <b>", 1, "open"),
        ("decide", "Ben", 1, "accepted"),
        ("undo", None, 0, "open"),
    ]
    np.testing.assert_array_equal(voxels(stalled, f"{job}/mask"), predicted.voxels)
    np.testing.assert_array_equal(voxels(stalled, f"{job}/mask?revision=1"), wider.voxels)
    assert stalled.client.post(f"{job}/undo").json()["error"]["code"] == "nothing_to_undo"
    assert get(f"{job}/mask?revision=2").status_code == 404
    redone = stalled.client.post(f"{job}/undo", json={"revision": 1})
    assert redone.json()["result"] == corrected.json()["result"]

    assert stalled.client.delete(job).status_code == 204
    assert not list(stalled.data_dir.rglob("*.nii.gz"))


def test_undo_follows_what_each_revision_was_made_from(stalled, neck):
    job, mask = neck

    def paint(x):
        return stalled.client.patch(f"{job}/mask", json={"voxels": [[x, 2, 3, 2]]})

    def undo():
        return stalled.client.post(f"{job}/undo")

    steps = [paint(1), paint(2), undo(), paint(3)]
    assert voxels(stalled, f"{job}/mask")[3, 2, :5].tolist() == [0, 2, 0, 2, 0]
    steps += [paint(3), undo(), undo(), paint(4), put(stalled, job, mask)]
    assert [step.json()["review"]["revision"] for step in steps] == [1, 2, 1, 3, 3, 1, 0, 4, 0]


def test_overrides_are_revisions_that_outlast_an_edit_which_they_fit(stalled, job):
    def overrule(overrides, **more):
        return stalled.client.patch(f"{job}/review", json={"overrides": overrides, **more})

    automatic = stalled.client.get(job)
    in_the_flank = {"left": {"min_lumen_distance_mm": 12}, "right": {"occluded": True}}
    overruled = overrule(in_the_flank, status="accepted", reader="Ann")
    assert left_percent(overruled) < left_percent(automatic) - 10
    assert overruled.json()["result"]["automatic_carotid"] == automatic.json()["result"]["carotid"]
    assert overrule(in_the_flank).json()["review"]["revision"] == 1
    table = row(stalled, job)
    columns = ("edited", "review_status", "right_stenosis_grade", "left_overrides")
    assert [table[key] for key in columns] == ["true", "accepted", "occluded", "minimum"]
    assert table["left_automatic_stenosis_nascet_percent"] == str(left_percent(automatic))
    assert f"was {left_percent(automatic)} %" in stalled.client.get(f"{job}/report_html").text
    assert overrule({"left": {"reference_distance_mm": 500}}).status_code == 422

    edited = put(stalled, job, carotids(2.5)[0]).json()["result"]
    assert edited["carotid"]["left"]["min_lumen_distance_mm"] == pytest.approx(12, abs=0.3)
    emptied = put(stalled, job, replace(carotids()[0], voxels=carotids()[0].voxels * 0))
    assert "overrides do not fit" in emptied.json()["result"]["warnings"][-1]
    for link in overrule({"left": {"occluded": True}}).json()["links"].values():
        assert stalled.client.get(link).is_success, link

    stalled.client.post(f"{job}/undo", json={"revision": 1})
    assert overrule({}).json()["result"] == automatic.json()["result"]


def test_of_two_readers_who_save_at_once_the_later_gets_a_409(stalled, job):
    masks = {"Ann": carotids(2.5)[0], "Ben": carotids(2.0)[0]}
    with ThreadPoolExecutor(2) as pool:
        answers = list(pool.map(lambda who: put(stalled, job, masks[who], reader=who), masks))
    assert sorted(answer.status_code for answer in answers) == [200, 409]
    review = stalled.client.get(job).json()["review"]
    np.testing.assert_array_equal(voxels(stalled, f"{job}/mask"), masks[review["reader"]].voxels)

    for late in (
        put(stalled, job, carotids()[0], version=0),
        stalled.client.patch(f"{job}/mask", json={"voxels": [[0, 0, 0, 1]], "version": 0}),
        stalled.client.patch(f"{job}/review", json={"status": "accepted", "version": 0}),
        stalled.client.post(f"{job}/undo", json={"version": 0}),
    ):
        assert (late.status_code, late.json()["error"]["code"]) == (409, "review_conflict")
    assert stalled.client.get(job).json()["review"] == review


def test_dicom_results_name_their_reader_and_come_back_as_a_mask(stalled, neck, tool, tmp_path):
    job, mask = neck
    before = {kind: stalled.client.get(f"{job}/dicom_{kind}").content for kind in ("seg", "sr")}
    painting = {"voxels": [[40, 30, 3, 2]], "reader": "Zoë Müller"}
    assert stalled.client.patch(f"{job}/mask", json=painting).is_success
    after = {}
    for kind, content in before.items():
        (path := tmp_path / kind).write_bytes(stalled.client.get(f"{job}/dicom_{kind}").content)
        assert_valid(path, tool)
        after[kind] = pydicom.dcmread(path)
        assert after[kind].SOPInstanceUID != pydicom.dcmread(io.BytesIO(content)).SOPInstanceUID
        assert "corrected" in after[kind].SeriesDescription
    assert {s.SegmentAlgorithmType for s in after["seg"].SegmentSequence} == {"SEMIAUTOMATIC"}
    assert after["seg"].SegmentSequence[-1].SegmentLabel == "other plaque"
    assert after["seg"].ContentCreatorName == "Zoë Müller^"
    assert [i.PersonName for i in after["sr"].ContentSequence if "PersonName" in i] == [
        "Zoë Müller^"
    ]

    occluded = {"overrides": {"left": {"occluded": True}}}
    assert stalled.client.patch(f"{job}/review", json=occluded).is_success
    (path := tmp_path / "occluded").write_bytes(stalled.client.get(f"{job}/dicom_sr").content)
    assert_valid(path, tool)
    assert pydicom.dcmread(path).SOPInstanceUID != after["sr"].SOPInstanceUID
    assert number(groups_of(pydicom.dcmread(path))["left vessel"], "Lumen Diameter Stenosis") == 100

    answer = put(stalled, job, before["seg"])
    assert answer.is_success, answer.text
    np.testing.assert_array_equal(voxels(stalled, f"{job}/mask"), mask.voxels)


def test_masks_are_read_as_tools_save_them(stalled, neck, tmp_path):
    job, mask = neck
    drawn = np.roll(mask.voxels, 2, axis=1)
    swapped = np.choose(drawn, [0, 2, 1]).astype(np.uint8)
    slicer = necks.slicer(tmp_path / "a.seg.nrrd", swapped, mask.affine, {1: "plaque", 2: "vessel"})
    each = [
        (f"{name}.nii.gz", nifti_bytes(replace(mask, voxels=np.uint8(drawn == value))))
        for value, name in ((1, "vessel"), (2, "plaque"))
    ]
    cropped = block_of(replace(mask, voxels=drawn), (10, 10, 0, 80, 50, 12))
    for files, fields in [
        ([("a.seg.nrrd", slicer.read_bytes())], {}),
        (each, {}),
        ([("c.nii.gz", nifti_bytes(cropped))], {}),
        ([("s", nifti_bytes(replace(mask, voxels=swapped)))], {"labels": "1=plaque,2=vessel"}),
    ]:
        answer = stalled.client.put(f"{job}/mask", files=[("file", f) for f in files], data=fields)
        assert answer.is_success, answer.text
        np.testing.assert_array_equal(voxels(stalled, f"{job}/mask"), drawn)
        assert stalled.client.post(f"{job}/undo").is_success


def test_what_cannot_be_used_is_refused_and_changes_nothing(stalled, neck):
    job, mask = neck
    before, patch = stalled.client.get(job).json(), stalled.client.patch
    elsewhere = mask.affine + np.pad([[500.0]], ((0, 3), (3, 0)))
    for answer, cause in [
        (put(stalled, job, b"no mask"), "NIfTI"),
        (put(stalled, job, nifti_bytes(mask)[:300]), "truncated"),
        (put(stalled, job, replace(mask, voxels=mask.voxels * 3)), "value"),
        (put(stalled, job, replace(mask, affine=elsewhere)), "overlap"),
        (put(stalled, job, mask, raeder="Ann"), "raeder"),
        (put(stalled, job, mask, reader="a" * 65), "reader"),
        (patch(f"{job}/mask", json={"voxels": [[96, 0, 0, 1]]}), "outside"),
        (patch(f"{job}/mask", json={"voxels": [[0, 0, 0, 3]]}), "label"),
        (patch(f"{job}/review", json={"status": "fine"}), "status"),
        (patch(f"{job}/review", json={"stauts": "accepted"}), "stauts"),
        (patch(f"{job}/review", content="status=accepted"), "JSON"),
    ]:
        assert answer.status_code == 422, answer.text
        assert cause in answer.json()["error"]["message"]
        assert str(stalled.data_dir) not in answer.text
    assert stalled.client.get(job).json() == before
    queued = stalled.submit(small_scan())["links"]["self"]
    assert put(stalled, queued, mask).json()["error"]["code"] == "no_result"


def test_a_block_has_the_scans_own_voxels_in_their_place(stalled, job):
    _, scan = carotids()
    block = nifti(stalled.client.get(f"{job}/voxels/scan?box=100,20,60,999,30,40").content)
    np.testing.assert_array_equal(block.get_fdata().T, scan.voxels[60:100, 20:50, 100:])
    np.testing.assert_allclose(block.affine[:3, 3], (-14, 6, 2), atol=1e-4)
    np.testing.assert_array_equal(voxels(stalled, f"{job}/voxels/scan"), scan.voxels)
    for query in ("box=999,0,0,1,1,1", "box=0,0,0,0,1,1", "channel=1"):
        assert stalled.client.get(f"{job}/voxels/scan?{query}").status_code == 422


def test_the_list_is_searched_sorted_and_counted(stalled):
    def names(**query):
        page = stalled.client.get("/jobs", params=query).json()
        return [job["name"] for job in page["jobs"]], page["total"]

    mask, scan = carotids()
    right_only = replace(mask, voxels=mask.voxels * (np.arange(mask.voxels.shape[2]) < 72))
    store_job(stalled, *carotids(0.0), name="Site A/p10")
    near = store_job(stalled, mask, scan, name="Site A/p9")
    store_job(stalled, right_only, scan, name="Site B/p2")
    queued = stalled.submit(small_scan("Site B p1"))

    assert names(search="site a") == (["Site A/p9", "Site A/p10"], 2)
    assert names(search=queued["id"]) == (["Site B p1"], 1)
    assert names(sort="name", limit=2) == (["Site A/p9", "Site A/p10"], 4)
    assert names(sort="stenosis", limit=1)[0] == ["Site A/p9"]
    urgent = ["Site B/p2", "Site A/p9", "Site B p1", "Site A/p10"]
    assert names(sort="attention") == (urgent, 4)
    page = stalled.client.get("/jobs?sort=attention&limit=2").json()
    assert [job["attention"][0] for job in page["jobs"]] == [
        "The carotid's side is unknown",
        "Left stenosis near 70%",
    ]
    assert names(sort="attention", cursor=page["next"]) == names(sort="attention", offset=2)

    stalled.client.patch(f"{near}/review", json={"status": "rejected"})
    stalled.client.post(f"/jobs/{queued['id']}/cancel")
    assert names(sort="attention", review_status="open") == (["Site B/p2", "Site A/p10"], 2)
    assert names(search="p1", status="cancelled") == (["Site B p1"], 1)
    assert len(stalled.client.get("/jobs.csv?review_status=rejected").text.splitlines()) == 2
    stalled.client.delete(near)
    assert names(review_status="rejected") == ([], 0)
