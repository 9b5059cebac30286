"""Real Chromium, and real services for it to talk to."""

import pytest

from tests.app.service import PATIENCE_S, running_service
from tests.model.tiny import tiny_model

FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]
LAPTOP = {"width": 1024, "height": 560}  # a small one: without a GPU every pixel costs
PHONE = {"width": 375, "height": 667}
PATIENCE_MS = 1000 * PATIENCE_S
KEY = "correct-horse-battery-staple"


@pytest.fixture(scope="package")
def browser(tool):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a policy violation or a request to another site."""
    context = browser.new_context(viewport=LAPTOP)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    faults, hosts = [], set()

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    page.on("console", on_console)
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda r: r.url.startswith("http") and hosts.add(r.url.split("/")[2]))
    yield page
    context.close()
    assert faults == []
    assert len(hosts) <= 1


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    """No key, and `carotid-demo` as the default."""
    folder = tmp_path_factory.mktemp("demo")
    tiny_model(folder / "models" / "tiny", labels={1: "<b>front</b>", 2: "back"})
    with running_service(folder, flags=["--demo"]) as service:
        yield service


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """A key, and no default model."""
    folder = tmp_path_factory.mktemp("guarded")
    tiny_model(folder / "models" / "tiny", labels={1: "front", 2: "back"})
    with running_service(folder, api_key=KEY, default_model="absent") as service:
        yield service
