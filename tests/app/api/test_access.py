"""Who gets in."""

import subprocess

import httpx
import pytest

from app.api.access import refuse_open_access
from app.api.settings import GatewaySettings
from model.errors import Refused
from tests.app.api.conftest import KEY
from tests.app.inputs import small_scan
from tests.app.service import COMMAND, environment


@pytest.mark.parametrize(
    ("settings", "starts"),
    [
        ({"host": "localhost"}, True),
        ({"host": "::1"}, True),
        ({"host": "0.0.0.0"}, False),
        ({"host": "::"}, False),
        ({"host": ""}, False),
        ({"host": "0.0.0.0", "api_key": KEY}, True),
        ({"host": "0.0.0.0", "container_published_on": "127.0.0.1"}, True),
        ({"host": "0.0.0.0", "container_published_on": "0.0.0.0"}, False),
    ],
)
def test_only_a_key_opens_the_service_to_other_machines(settings, starts):
    if starts:
        assert refuse_open_access(GatewaySettings(**settings)) is None
    else:
        with pytest.raises(Refused, match="BISEGMAMBA_API_KEY"):
            refuse_open_access(GatewaySettings(**settings))


def test_commands_that_cannot_start_say_why_in_a_sentence(service, tmp_path):
    for arguments, settings, words in [
        (["serve"], {"container_published_on": "0.0.0.0", "api_key": ""}, "BISEGMAMBA_API_KEY"),
        (["serve"], {"host": "0.0.0.0", "publish": "127.0.0.1"}, "BISEGMAMBA_API_KEY"),
        (["serve", "--port", str(service.port)], {}, "in use"),
        (["serve"], {"max_queued": "many"}, "BISEGMAMBA_MAX_QUEUED"),
        (["worker"], {}, "BISEGMAMBA_BROKER_URL"),
    ]:
        env = environment(port=0, **settings)
        ended = subprocess.run(
            [COMMAND, *arguments], env=env, cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
        assert ended.returncode == 2
        [sentence] = ended.stderr.splitlines()
        assert words in sentence
    assert not list(tmp_path.iterdir())


def test_with_a_key_every_route_that_holds_data_asks_for_it(stalled):
    with httpx.Client(base_url=stalled.url, trust_env=False) as stranger:
        for path, operations in stranger.get("/openapi.json").json()["paths"].items():
            for method in operations:
                for headers in ({}, {"X-API-Key": "wrong"}, {"Authorization": b"Bearer \xe9"}):
                    url = path.format(job_id="0" * 32, volume="scan")
                    status = stranger.request(method, url, headers=headers).status_code
                    assert (status == 401) != path.startswith("/health/"), (method, path)
        assert stranger.get("/jobs", headers={"Authorization": f"Bearer {KEY}"}).is_success
        assert stranger.get("/").is_success
    assert KEY not in stalled.log()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
    ],
)
def test_without_a_key_other_websites_can_neither_submit_nor_read(service, headers):
    assert service.post(small_scan(), model="tiny", headers=headers).status_code == 403
    for path in ("/jobs", "/health/ready", "/"):
        response = service.client.get(path, headers=headers)
        assert response.status_code == 403
        assert response.json()["error"]["code"].startswith("foreign")
        assert "Access-Control-Allow-Origin" not in response.headers


def test_without_a_key_the_services_own_page_and_followed_links_get_in(service):
    for headers in (
        {"Origin": service.url, "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},  # through an SSH tunnel
        {"Host": "[::1]:8000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ):
        assert service.client.get("/jobs", headers=headers).is_success
