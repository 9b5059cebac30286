"""Running the gateway until it is told to stop."""

import shlex
import socket
from types import FrameType

import uvicorn

from app.api.access import refuse_open_access
from app.api.application import create_app
from app.api.demo import make_sample
from app.api.gateway import Gateway, open_gateway
from app.api.settings import GatewaySettings
from model.errors import Refused

EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # and the one that a link can name
SHUTDOWN_TIMEOUT_S = 5  # for uploads and downloads under way


class _Server(uvicorn.Server):
    def __init__(self, gateway: Gateway) -> None:
        config = uvicorn.Config(
            create_app(gateway),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # a query may hold a series' description
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
        )
        super().__init__(config)
        self._stopping = gateway.stopping

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._stopping.set()  # ends the requests that wait for a job
        super().handle_exit(sig, frame)


def run(settings: GatewaySettings) -> None:
    refuse_open_access(settings)
    with _listen(settings.host, settings.port) as listener, open_gateway(settings) as gateway:
        host = EVERY_ADDRESS.get(settings.host, settings.host)
        host = f"[{host}]" if ":" in host else host
        url = f"http://{host}:{listener.getsockname()[1]}"
        lines = [f"BiSegMamba is at {url} and its API reference at {url}/docs"]
        if settings.demo:
            file = shlex.quote(f"file=@{make_sample(gateway.store)}")
            key = ' -H "X-API-Key: $BISEGMAMBA_API_KEY"' if settings.api_key else ""
            lines += ["Try it on a synthetic CTA:", f"  curl{key} -F {file} {url}/segment"]
        print(*lines, sep="\n", flush=True)
        _Server(gateway).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Before anything else starts, so that a port in use is a plain refusal."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise Refused(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
