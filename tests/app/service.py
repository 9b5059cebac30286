"""A real service in real processes, started with the commands that users type. Its log is
service.log in the folder that it is given.

with running_service(tmp_path, models_dir=models) as service:
    job = service.segment(scan, model="hippocampus")
    mask = service.client.get(job["links"]["mask"]).content
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psutil

COMMAND = Path(sys.executable).with_name("bisegmamba")
PATIENCE_S = 240


@contextmanager
def running_service(folder, *, celery_workers=0, flags=(), env=None, wait=True, **settings):
    """Embedded, or with Redis and that many Celery workers. `settings` become BISEGMAMBA_*."""
    service = Service(Path(folder), flags, env or {}, settings, celery=celery_workers > 0)
    try:
        if celery_workers:
            service.start_redis()
        service.start_gateway()
        for _ in range(celery_workers):
            service.start_worker()
        if wait:
            service.wait_ready(celery_workers or 1)
        yield service
    except BaseException:
        print(service.log()[-6000:])
        raise
    finally:
        service.kill_everything()
        service.client.close()


def eventually(condition, timeout_s=PATIENCE_S):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def environment(**settings):
    """This process's variables, with only the given BISEGMAMBA_* ones."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("BISEGMAMBA_")}
    ours = {f"BISEGMAMBA_{name.upper()}": str(value) for name, value in settings.items()}
    return inherited | ours


def kill_tree(process):
    """kill -9, for a process that was started here and all that it started."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Service:
    def __init__(self, folder, flags, env, settings, *, celery):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.redis_port = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        defaults = {"data_dir": folder / "data", "models_dir": folder / "models", "min_free": 0}
        if celery:
            defaults["broker_url"] = f"redis://127.0.0.1:{self.redis_port}/0"
        settings = defaults | settings
        self.data_dir, self.models_dir = Path(settings["data_dir"]), Path(settings["models_dir"])
        self.env = environment(**settings) | env
        key = {"X-API-Key": settings["api_key"]} if "api_key" in settings else {}
        self.client = httpx.Client(
            base_url=self.url, headers=key, timeout=PATIENCE_S + 10, trust_env=False
        )
        self.gateway = self.redis = None
        self.workers = []  # the `bisegmamba worker` commands
        self._flags, self._started = flags, []

    def start(self, *command, **env):
        with (self.folder / "service.log").open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self._started.append(process)
        return process

    def start_redis(self):
        options = ("--bind", "127.0.0.1", "--port", self.redis_port, "--save", "")
        self.redis = self.start("redis-server", *options, "--loglevel", "warning")

    def start_gateway(self):
        self.gateway = self.start(COMMAND, "serve", "--port", self.port, *self._flags)
        eventually(self.is_live)

    def start_worker(self, **env):
        self.workers.append(self.start(COMMAND, "worker", **env))
        return self.workers[-1]

    def kill_everything(self):
        for process in self._started:
            kill_tree(process)
        self.workers.clear()

    def ready_workers(self):
        """The processes that run jobs, in either mode."""
        readiness = self.client.get("/health/ready").json()
        ready = [worker for worker in readiness["workers"] if worker["ready"]]
        return [psutil.Process(worker["pid"]) for worker in ready] if readiness["ready"] else []

    def wait_ready(self, workers=1):
        eventually(lambda: len(self.ready_workers()) >= workers)

    def post(self, *files, headers=None, **fields):
        """Each file is a path, or a name and its bytes."""
        with ExitStack() as stack:
            parts = [
                ("file", f if isinstance(f, tuple) else (f.name, stack.enter_context(f.open("rb"))))
                for f in files
            ]
            return self.client.post("/segment", files=parts, data=fields, headers=headers)

    def submit(self, *files, **fields):
        response = self.post(*files, **fields)
        assert response.status_code == 202, response.text
        return response.json()

    def job(self, job, wait=0):
        response = self.client.get(job["links"]["self"], params={"wait": wait})
        assert response.status_code == 200, response.text
        return response.json()

    def finish(self, job):
        return self.job(job, wait=PATIENCE_S)

    def segment(self, *files, **fields):
        """The job in its final state."""
        return self.finish(self.submit(*files, **fields))

    def log(self):
        return (self.folder / "service.log").read_text(errors="replace")

    def events(self, job):
        """What the log says of a job, in order."""
        lines = [line for line in self.log().splitlines() if line.startswith("{")]
        return [event["event"] for event in map(json.loads, lines) if event.get("job") == job["id"]]

    def is_live(self):
        assert self.gateway.poll() is None, self.log()
        with suppress(httpx.TransportError):
            return self.client.get("/health/live").is_success


def begin_upload(service, declared_bytes, sent_bytes=0):
    """A connection on which an upload has begun. It never ends."""
    key = service.client.headers.get("X-API-Key", "none")
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=60)
    head = (
        f"POST /segment HTTP/1.1\r\nHost: localhost\r\nX-API-Key: {key}\r\n"
        f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {declared_bytes}\r\n\r\n"
    )
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    connection.sendall(head.encode() + (part + bytes(sent_bytes) if sent_bytes else b""))
    return connection
