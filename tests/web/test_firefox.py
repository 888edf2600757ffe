"""The main path in Firefox with a German locale, driven through Marionette."""

import os
import re
import subprocess

import pytest
from marionette_driver import By, Wait
from marionette_driver.errors import NoSuchElementException, StaleElementException, TimeoutException
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from support.audio import EXAMPLES
from support.server import find_free_port, require_executable

PREFERENCES = {
    "intl.locale.requested": '"de"',
    "intl.accept_languages": '"de-DE, de"',
    "media.navigator.streams.fake": "true",  # the microphone is a sine tone
    "media.navigator.permission.disabled": "true",
    "media.cubeb.force_mock_context": "true",  # without an output device an AudioContext never starts
    "services.settings.server": '"data:,#remote-settings-dummy/v1"',  # no requests to Mozilla
}


@pytest.fixture
def firefox(tmp_path):
    port = find_free_port()
    preferences = PREFERENCES | {"marionette.port": port}
    (tmp_path / "user.js").write_text(
        "".join(f'user_pref("{name}", {value});\n' for name, value in preferences.items())
    )
    command = [require_executable("firefox-esr"), "--headless", "--marionette", "--profile", tmp_path]
    environment = os.environ | {"HOME": str(tmp_path), "LC_ALL": "C", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with subprocess.Popen(command, env=environment) as process:
        try:
            driver = Marionette("127.0.0.1", port)
            driver.raise_for_port(timeout=120)
            driver.start_session()
            driver.timeout.implicit = 30
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def wait_for_text(driver, selector, pattern):
    wait = Wait(driver, timeout=40, ignored_exceptions=(NoSuchElementException, StaleElementException))
    try:
        wait.until(lambda _: re.search(pattern, driver.find_element(By.CSS_SELECTOR, selector).text))
    except TimeoutException:
        pytest.fail(
            f"{selector} does not match {pattern} in: {driver.find_element(By.TAG_NAME, 'main').text}"
        )


def find_field(driver, label):
    return driver.find_element(By.XPATH, f"//label[contains(., '{label}')]/input")


def click_button(driver, text):
    driver.find_element(By.XPATH, f"//button[normalize-space() = '{text}']").click()


def test_survey_of_a_room_works_in_german_firefox(firefox, base_url, api_key, client):
    firefox.navigate(f"{base_url}/#/key/{api_key}")
    find_field(firefox, "Name").send_keys("Hörsaal" + Keys.ENTER)
    for label, text in [("Length", "9,5"), ("Width", "7"), ("Height", "3,25" + Keys.ENTER)]:
        find_field(firefox, label).send_keys(text)

    # The service's answer to a tone shows that the capture reached it as valid audio.
    click_button(firefox, "Record")
    wait_for_text(firefox, "[role=timer]", "^[0-7] s")
    assert firefox.find_element(By.CSS_SELECTOR, "meter").get_property("value") > -40
    click_button(firefox, "Stop")
    wait_for_text(firefox, ".unsent [role=alert]", "speech")

    firefox.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(EXAMPLES / "classroom-1.opus"))
    wait_for_text(firefox, ".verdict .badge", "Fail")
    wait_for_text(firefox, ".headline .value", r"^1,\d\d s")
    click_button(firefox, "Hear it treated")
    wait_for_text(firefox, ".track-title", "After treatment")

    firefox.refresh()
    assert find_field(firefox, "Height").get_property("value") == "3,25"
    firefox.find_element(By.LINK_TEXT, "Report").click()
    firefox.switch_to_frame(firefox.find_element(By.CSS_SELECTOR, "iframe"))
    wait_for_text(firefox, "h1", "Hörsaal")
    firefox.switch_to_frame()
    firefox.find_element(By.LINK_TEXT, "Rooms").click()
    wait_for_text(firefox, ".survey tbody", r"(?s)Hörsaal.*Fail")
    [room] = client.get("/rooms").json()["items"]
    assert room["dimensions_m"] == [9.5, 7, 3.25]
