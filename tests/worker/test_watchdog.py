"""A worker that makes no progress."""

from tests.worker.trouble import Trouble


def test_a_hung_worker_is_replaced_and_its_job_run_again(start_service):
    with start_service("embedded", stall_timeout_s=12) as service:
        assert Trouble(service, "hang").succeeds()["attempts"] == 2
        assert "Timeout (0:00:12)!" in service.log()
