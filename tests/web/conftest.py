import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from support.audio import encode_wav, load_example
from support.browser import CLASSROOM, OFFICE, PHONE_VIEWPORT, create_room
from support.server import require_executable, run_server

API_KEYS = [f"test-key-{index}" for index in range(200)]

expect.set_options(timeout=30_000)


# The package scope stops Playwright's event loop before tests that run their own.
@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    microphone_path = tmp_path_factory.mktemp("microphone") / "speech.wav"
    microphone_path.write_bytes(encode_wav(load_example("classroom-1.opus")))
    arguments = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone_path}",
        "--disable-quic",
        "--disable-gpu",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_executable("chromium"), args=arguments)


@pytest.fixture(scope="package")
def base_url(tmp_path_factory):
    with run_server(tmp_path_factory.mktemp("server"), api_keys=",".join(API_KEYS)) as (_, client):
        yield str(client.base_url).rstrip("/")


@pytest.fixture(scope="package")
def unused_keys():
    return iter(API_KEYS)


@pytest.fixture
def api_key(unused_keys):
    """Each key is its own owner, so the tests share a server and no rooms."""
    return next(unused_keys)


@pytest.fixture
def client(base_url, api_key):
    headers = {"Authorization": f"Bearer {api_key}"}
    with httpx2.Client(base_url=base_url, headers=headers, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture
def rooms(client):
    create_room(client, "classroom", CLASSROOM, "classroom-1.opus")
    create_room(client, "office", OFFICE, "office-1.opus")


@pytest.fixture
def open_page(browser, base_url, api_key):
    """Open a tab with the test's key. A script error, a policy violation or a foreign URL fails the test."""
    contexts, errors = [], []

    def open_tab(context=None, **context_options):
        if not context:
            defaults = {"viewport": PHONE_VIEWPORT, "service_workers": "block", "locale": "en-US"}
            context = browser.new_context(**defaults | context_options)
            contexts.append(context)
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on(
            "console", lambda entry: "Content Security Policy" in entry.text and errors.append(entry.text)
        )
        own_prefixes = (base_url, "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(own_prefixes) or errors.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept("Window" if dialog.type == "prompt" else None))
        page.goto(f"{base_url}/#/key/{api_key}")
        expect(page.locator("#survey")).not_to_contain_text("Loading")
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def page(open_page):
    return open_page()
