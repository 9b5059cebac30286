"""What the gateway takes, what it refuses, and when."""

import psutil
import pytest

from tests.app.inputs import small_scan
from tests.app.service import begin_upload, eventually, running_service

MULTIPART = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_PART = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


def status_of(connection):
    return int(connection.recv(4096).split()[1])


def drafts(service):
    return list(service.data_dir.glob("scratch/*/*/input"))


def test_files_arrive_intact_whatever_their_names(stalled):
    names = ["../../outside", "/etc/absolute", "dossier é/頸 1.dcm", "same", "same"]
    files = [(name, b"\r\n--" + bytes([n]) * 300_000) for n, name in enumerate(names)]
    job = stalled.submit(*files)
    stored = sorted(stalled.data_dir.glob(f"jobs/{job['id']}/input/0*"))
    assert [path.read_bytes() for path in stored] == [content for _, content in files]
    assert not list(stalled.folder.rglob("outside"))


def test_a_series_may_have_more_than_a_thousand_files(stalled):
    job = stalled.submit(*((f"study/cta/{n}.dcm", b"slice") for n in range(1200)))
    assert job["name"] == "study/cta"


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ({"content": b"raw bytes"}, 415, "multipart"),
        ({"files": {"file": (None, "scan.nii.gz")}}, 422, "file=@"),
        ({"files": {"model": (None, "carotid")}}, 422, "no 'file'"),
        ({"files": {"file": ("a", b"1")}, "data": {"modle": "x"}}, 422, "modle"),
        ({"files": {"file": ("a", b"1")}, "data": {"model": ["a", "b"]}}, 422, "more than one"),
        ({"files": {"file": ("a", b"1")}, "data": {"series": "x" * 2000}}, 422, "longer"),
        ({"content": FILE_PART + b"cut", "headers": MULTIPART}, 400, "cut short"),
        ({"content": iter([FILE_PART, bytes(9 << 20)]), "headers": MULTIPART}, 413, "MiB"),
    ],
)
def test_a_bad_upload_is_explained_and_leaves_nothing(stalled, request_, status, words):
    response = stalled.client.post("/segment", **request_)
    assert response.status_code == status
    assert words in response.json()["error"]["message"]
    assert stalled.client.get("/jobs").json()["jobs"] == drafts(stalled) == []


def test_an_upload_that_is_dropped_or_stalls_leaves_nothing(stalled):
    with begin_upload(stalled, 5_000_000, sent_bytes=2_000_000):
        eventually(lambda: drafts(stalled))
    eventually(lambda: not drafts(stalled))
    with begin_upload(stalled, 5_000_000, sent_bytes=2_000_000) as connection:
        assert status_of(connection) == 408
    assert stalled.client.get("/jobs").json()["jobs"] == drafts(stalled) == []


def test_too_large_a_body_and_a_full_queue_are_refused_unread(stalled):
    with begin_upload(stalled, 9 << 20) as connection:
        assert status_of(connection) == 413
    keyed = stalled.submit(small_scan(), headers={"Idempotency-Key": "full"})
    for _ in range(3):
        stalled.submit(small_scan())
    with begin_upload(stalled, 1000) as connection:
        assert status_of(connection) == 429
    assert int(stalled.post(small_scan()).headers["Retry-After"]) > 0
    assert stalled.submit(small_scan(), headers={"Idempotency-Key": "full"})["id"] == keyed["id"]


def test_a_disk_near_its_reserve_is_refused_unread(tmp_path):
    with (
        running_service(tmp_path, wait=False, min_free="1EB") as service,
        begin_upload(service, 1000) as connection,
    ):
        assert status_of(connection) == 507


def test_a_key_returns_the_first_job_and_never_another_scans(stalled):
    key = {"Idempotency-Key": "case 17"}
    first = stalled.submit(small_scan(), headers=key)
    assert stalled.submit(small_scan(), headers=key)["id"] == first["id"]
    assert stalled.post(small_scan(seed=1), headers=key).status_code == 409
    assert stalled.post(small_scan(), headers=key, series="2").status_code == 409
    assert len(stalled.client.get("/jobs").json()["jobs"]) == 1
    stalled.client.delete(first["links"]["self"])
    assert stalled.submit(small_scan(seed=1), headers=key)["id"] != first["id"]


def test_memory_stays_flat_under_many_slices(service):
    gateway = psutil.Process(service.gateway.pid)
    before = gateway.memory_info().rss
    slice_ = bytes(512 * 1024)
    job = service.submit(*((f"{n}.dcm", slice_) for n in range(400)), model="tiny")
    assert gateway.memory_info().rss - before < 40 << 20
    service.client.delete(job["links"]["self"])
