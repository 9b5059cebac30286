"""Listing, positions and cancelling, on a service whose jobs stay queued."""

from concurrent.futures import ThreadPoolExecutor

from tests.app.inputs import small_scan


def test_positions_close_up_when_a_job_is_cancelled(stalled):
    jobs = [stalled.submit(small_scan()) for _ in range(3)]
    assert [job["position"] for job in jobs] == [1, 2, 3]
    for _ in range(2):
        assert stalled.client.post(f"/jobs/{jobs[0]['id']}/cancel").json()["status"] == "cancelled"
    assert [stalled.job(job)["position"] for job in jobs] == [None, 1, 2]


def test_pages_run_from_newest_to_oldest(stalled):
    ids = [stalled.submit(small_scan())["id"] for _ in range(4)]
    stalled.client.post(f"/jobs/{ids[1]}/cancel")

    def listed(**params):
        page = stalled.client.get("/jobs", params=params).json()
        return [job["id"] for job in page["jobs"]], page["next"]

    first, cursor = listed(limit=2)
    assert first == [ids[3], ids[2]]
    assert listed(limit=2, cursor=cursor) == ([ids[1], ids[0]], None)
    assert listed(status="queued") == ([ids[3], ids[2], ids[0]], None)


def test_waiting_ends_at_its_limit_or_with_the_job(stalled):
    job = stalled.submit(small_scan())
    assert stalled.job(job, wait=0.1)["status"] == "queued"
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(stalled.job, job, wait=600)
        stalled.client.post(f"/jobs/{job['id']}/cancel")
        assert waiting.result()["status"] == "cancelled"


def test_a_job_that_has_ended_cannot_be_cancelled(service):
    job = service.segment(small_scan(), model="tiny")
    assert service.client.post(f"/jobs/{job['id']}/cancel").status_code == 409
    assert service.job(job) == job


def test_errors_share_one_shape(stalled):
    for method, path, status in [
        ("GET", "/nowhere", 404),
        ("GET", "/jobs/not-an-id", 404),
        ("DELETE", "/jobs/" + "0" * 32, 404),
        ("POST", "/jobs/" + "0" * 32 + "/retry", 404),
        ("PUT", "/segment", 405),
        ("GET", "/jobs?limit=0", 422),
    ]:
        response = stalled.client.request(method, path)
        assert response.status_code == status
        assert response.json().keys() == {"error"}
        assert response.json()["error"].keys() == {"code", "message"}


def test_a_retry_hears_its_choices_or_refuses_them(stalled):
    retry = f"/jobs/{stalled.submit(small_scan(), series='2')['id']}/retry"
    assert stalled.client.post(retry).json()["series"] == "2"
    assert stalled.client.post(retry, params={"series": "3"}).json()["series"] == "3"
    assert stalled.client.post(retry, json={"series": "3"}).status_code == 415
    assert stalled.client.post(retry, data={"serie": "3"}).status_code == 422
    assert stalled.client.post(retry, data={"model": "absent"}).status_code == 422
