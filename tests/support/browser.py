"""Helpers that drive the page in Playwright and control its network."""

import base64
import re
from urllib.parse import quote

from playwright.sync_api import expect

from support.audio import EXAMPLES

PHONE_VIEWPORT = {"width": 360, "height": 720}
DESKTOP_VIEWPORT = {"width": 1280, "height": 900}
CLASSROOM = {"name": "Classroom", "use": "classroom", "dimensions_m": [9, 7, 3]}
OFFICE = {"name": "Office", "use": "meeting", "dimensions_m": [5, 4, 2.7]}


def create_room(client, room_id, description, *example_names, **fields):
    client.put(f"/rooms/{quote(room_id)}", json=description).raise_for_status()
    for name in example_names:
        files = {"file": (EXAMPLES / name).read_bytes()}
        client.post(f"/rooms/{quote(room_id)}/observations", files=files, data=fields).raise_for_status()


def get_room(client, room_id):
    return client.get(f"/rooms/{room_id}").raise_for_status().json()


def list_observations(client, room_id):
    return client.get(f"/rooms/{room_id}/observations").raise_for_status().json()["items"]


def navigate_to(page, fragment):
    page.evaluate("fragment => { location.hash = fragment; }", fragment)


def open_room(page, room_id):
    navigate_to(page, room_id)
    expect(page.locator("#save-status")).to_be_visible()
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit_field(page, label, text):
    field = page.locator("#details").get_by_label(label)
    field.fill(text)
    field.press("Enter")


def wait_until_saved(page):
    expect(page.locator("#save-status")).to_have_text("Saved")


def choose_files(page, *example_names):
    page.locator("input[type=file]").set_input_files([EXAMPLES / name for name in example_names])


def drop_file(page, selector, example_name):
    data_transfer = page.evaluate_handle(
        """([name, content]) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(atob(content), c => c.charCodeAt(0))], name));
            return dataTransfer;
        }""",
        [example_name, base64.b64encode((EXAMPLES / example_name).read_bytes()).decode()],
    )
    page.locator(selector).dispatch_event("drop", {"dataTransfer": data_transfer})


def wait_for_countdown(page, remaining_s):
    expect(page.get_by_role("timer")).to_have_text(re.compile(rf"^[0-{remaining_s}] s"))


def save_download(page, button_name):
    with page.expect_download() as download:
        click_button(page, button_name)
    return download.value.suggested_filename, download.value.path().read_text("utf-8-sig")


class HeldRequests:
    """Holds the requests whose URL matches `pattern` until `release` is called.

    With `holds_response`, the service answers at once and the page gets that stale response on release.
    """

    def __init__(self, page, pattern, method=None, holds_response=False):
        self._page, self._method, self._holds_response = page, method, holds_response
        self._held, self._is_holding = [], True
        page.route(re.compile(pattern), self._handle_route)

    def _handle_route(self, route):
        if not self._is_holding or self._method not in (None, route.request.method):
            route.fallback()
        else:
            self._held.append((route, route.fetch() if self._holds_response else None))

    def wait_for_request(self):
        """Wait for the first request, and let the later ones through."""
        for _ in range(1500):
            if self._held:
                self._is_holding = False
                return
            self._page.wait_for_timeout(20)
        raise AssertionError("no matching request arrived in 30 s")

    def release(self):
        self._is_holding = False
        for route, response in self._held:
            if response:
                route.fulfill(response=response)
            else:
                route.continue_()
        self._page.wait_for_timeout(300)  # an ignored response has no effect to wait for
