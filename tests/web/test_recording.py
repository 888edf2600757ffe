"""Capture, uploads and the outbox."""

import re

import pytest
import soundfile
from playwright.sync_api import expect

from support.browser import (
    CLASSROOM,
    HeldRequests,
    choose_files,
    click_button,
    create_room,
    drop_file,
    get_room,
    list_observations,
    navigate_to,
    open_room,
    wait_for_countdown,
)

UPLOAD_URL = re.compile(r"/observations\?create_room")

# Replaces the microphone with what the page plays, convolved with noise that decays by 60 dB in 0.8 s.
LOOPBACK_SCRIPT = """
const connect = AudioNode.prototype.connect;
let room;
AudioContext.prototype.createMediaStreamSource = function () {
  const buffer = this.createBuffer(1, this.sampleRate, this.sampleRate);
  let seed = 1;
  const sampleNoise = () => (seed = (seed * 48271) % 2147483647) / 2147483647 - 0.5;
  buffer.getChannelData(0).forEach((_, index, rir) => {
    rir[index] = index ? 0.01 * sampleNoise() * 10 ** ((-3 * index) / (0.8 * this.sampleRate)) : 0.1;
  });
  return (room = new ConvolverNode(this, { buffer, disableNormalization: true }));
};
AudioBufferSourceNode.prototype.connect = function (target) {
  return connect.call(this, target === this.context.destination ? room : target);
};
"""


@pytest.fixture
def room_page(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    return page


def override_track_settings(page, settings):
    page.evaluate("settings => { MediaStreamTrack.prototype.getSettings = () => settings; }", settings)


def test_record_speech_gives_a_verdict_for_a_new_room(page, client):
    page.get_by_label("Name", exact=True).fill("B 204")
    page.get_by_role("button", name="Add room").dblclick()
    page.get_by_label("Position").fill("Back row")
    page.get_by_role("button", name="Record", exact=True).press("Enter")
    page.wait_for_function("() => document.querySelector('meter')?.value > -40")
    expect(page.locator("#recorder")).to_contain_text("audio processing is off")
    expect(page.locator(".verdict .badge")).to_have_text("Fail")
    expect(page.locator("#observations li").first).to_contain_text("Back row")
    [room] = client.get("/rooms").json()["items"]
    [observation] = list_observations(client, room["id"])
    assert (room["name"], observation["label"], observation["kind"]) == ("B 204", "Back row", "speech")
    assert observation["duration_s"] == pytest.approx(10, abs=1)
    assert 1.0 < observation["estimate"]["rt60_mid_s"]["value"] < 1.5


def test_record_sweep_plays_it_and_measures_the_decay(room_page, client):
    room_page.evaluate(f"() => {{ {LOOPBACK_SCRIPT} }}")
    room_page.get_by_text("Sweep", exact=True).click()
    click_button(room_page, "Record")
    expect(room_page.locator(".messages")).to_have_text("Added: Sweep", timeout=60_000)
    [observation] = list_observations(client, "a")
    assert observation["kind"] == "sweep"
    assert observation["estimate"]["rt60_mid_s"]["value"] == pytest.approx(0.8, rel=0.1)


def test_record_claps_is_rejected_if_processing_stays_on(room_page):
    override_track_settings(room_page, {"echoCancellation": True, "noiseSuppression": False})
    room_page.get_by_text("Claps", exact=True).click()
    click_button(room_page, "Record")
    expect(room_page.get_by_role("alert")).to_contain_text("keeps echo cancellation on")


def test_record_speech_reports_processing_of_unknown_state(room_page):
    override_track_settings(room_page, {"echoCancellation": False})
    click_button(room_page, "Record")
    expect(room_page.locator("#recorder")).to_contain_text("not report whether noise suppression and gain")


def test_offline_recording_survives_a_reload_and_is_sent_later(open_page, client):
    page = open_page(service_workers="allow")
    page.evaluate(
        """async () => {
            await navigator.serviceWorker.ready;
            const urls = ["./", "static/capture_processor.js", "static/views/app.js"];
            while (!(await Promise.all(urls.map(url => caches.match(url)))).every(Boolean)) {
                await new Promise(resolve => setTimeout(resolve, 50));
            }
        }"""
    )
    page.wait_for_timeout(500)
    page.context.set_offline(True)
    page.get_by_label("Name", exact=True).fill("Basement")
    click_button(page, "Add room")
    click_button(page, "Record")
    wait_for_countdown(page, 6)
    click_button(page, "Stop")
    expect(page.locator(".unsent")).to_contain_text("Kept on this device")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Basement")
    expect(page.locator(".banners")).to_contain_text("1 recording and 1 change will be sent")
    assert client.get("/rooms").json()["items"] == []
    page.context.set_offline(False)
    expect(page.locator("#observations li").first).to_contain_text("Speech")
    [room] = client.get("/rooms").json()["items"]
    assert (room["name"], room["observations"]) == ("Basement", 1)


def test_rejected_recording_can_be_saved_as_pcm(room_page):
    room_page.route(UPLOAD_URL, lambda route: route.fulfill(status=422, json={"detail": "No speech."}))
    click_button(room_page, "Record")
    wait_for_countdown(room_page, 8)
    click_button(room_page, "Stop")
    expect(room_page.get_by_role("alert")).to_have_text("Not saved. No speech.")
    with room_page.expect_download() as download:
        click_button(room_page, "Save audio: Speech")
    assert soundfile.info(download.value.path()).subtype == "PCM_16"
    assert soundfile.read(download.value.path())[0].std() > 0.003


@pytest.mark.parametrize(
    "failure",
    [{"status": 503, "json": {"detail": "Busy."}}, {"status": 200, "body": "<h1>Wi-Fi sign-in</h1>"}],
    ids=["overload", "captive_portal"],
)
def test_upload_is_retried(room_page, client, failure):
    room_page.route(UPLOAD_URL, lambda route: route.fulfill(**failure), times=1)
    choose_files(room_page, "classroom-1.opus")
    expect(room_page.locator(".messages")).to_have_text("Added: classroom-1.opus")
    assert get_room(client, "a")["observations"] == 1


def test_invalid_file_blocks_no_other_file(room_page):
    choose_files(room_page, "ground_truth.json", "classroom-1.opus")
    expect(room_page.locator(".messages")).to_have_text("Added: classroom-1.opus")
    expect(room_page.locator(".unsent li")).to_contain_text(re.compile(r"ground_truth.json\s+Not saved"))
    click_button(room_page, "Discard: ground_truth.json")
    expect(room_page.get_by_role("heading", name="Record", exact=True)).to_be_focused()


def test_duplicate_file_is_not_reported_as_added(room_page):
    drop_file(room_page, "#details", "classroom-1.opus")
    expect(room_page.locator(".messages")).to_contain_text("Added")
    choose_files(room_page, "classroom-1.opus")
    expect(room_page.locator(".messages")).to_have_text(
        "classroom-1.opus is already in this room, and counts once."
    )


@pytest.mark.usefixtures("rooms")
def test_slow_upload_stays_with_its_room(page, client):
    open_room(page, "classroom")
    held = HeldRequests(page, UPLOAD_URL.pattern)
    choose_files(page, "classroom-2.opus")
    held.wait_for_request()
    open_room(page, "office")
    with page.expect_response(UPLOAD_URL):
        held.release()
    expect(page.locator("#recorder .message, .unsent")).to_have_count(0)
    assert [get_room(client, room_id)["observations"] for room_id in ("classroom", "office")] == [2, 1]


@pytest.mark.usefixtures("rooms")
def test_recording_stays_with_its_room_after_a_switch(page, client):
    open_room(page, "classroom")
    click_button(page, "Record")
    wait_for_countdown(page, 9)
    open_room(page, "office")
    expect(page.locator(".banners")).to_contain_text("Recording in Classroom")
    with page.expect_response(UPLOAD_URL) as response:
        pass
    assert "/rooms/classroom/" in response.value.url
    assert get_room(client, "office")["observations"] == 1


def test_delete_room_discards_its_running_recording(room_page, client):
    uploads = []
    room_page.on("request", lambda request: UPLOAD_URL.search(request.url) and uploads.append(request))
    click_button(room_page, "Record")
    wait_for_countdown(room_page, 8)
    click_button(room_page, "Delete room")
    expect(room_page.locator("#survey")).to_contain_text("No rooms yet")
    expect(room_page.locator(".banners .message")).to_have_count(0)
    room_page.wait_for_timeout(500)
    assert (uploads, client.get("/rooms/a").status_code) == ([], 404)


def test_upload_does_not_recreate_a_room_deleted_elsewhere(room_page, client):
    held = HeldRequests(room_page, UPLOAD_URL.pattern)
    choose_files(room_page, "classroom-1.opus")
    held.wait_for_request()
    client.delete("/rooms/a").raise_for_status()
    held.release()
    expect(room_page.get_by_role("alert")).to_have_text("Not saved. The room has been deleted.")
    assert client.get("/rooms/a").status_code == 404


def test_double_click_removes_one_recording_which_can_be_restored(page, client):
    create_room(client, "a", CLASSROOM, "classroom-1.opus", "classroom-2.opus", "classroom-3.opus")
    open_room(page, "a")
    page.get_by_role("button", name="Remove").first.dblclick(delay=150)
    expect(page.locator("#results")).to_contain_text("From 2 recordings")
    assert get_room(client, "a")["observations"] == 2
    expect(page.get_by_role("button", name="Restore")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#results")).to_contain_text("From 3 recordings")


def test_rename_recording_changes_its_label(page, client):
    create_room(client, "a", CLASSROOM, "classroom-1.opus", label="Door")
    open_room(page, "a")
    click_button(page, "Rename Door")
    expect(page.locator("#observations")).to_contain_text("Window")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    assert list_observations(client, "a")[0]["label"] == "Window"


def test_queued_recording_is_not_sent_with_another_key(room_page, unused_keys, api_key, client):
    room_page.route(UPLOAD_URL, lambda route: route.abort())
    choose_files(room_page, "classroom-1.opus")
    expect(room_page.locator(".unsent")).to_contain_text("Kept on this device")
    navigate_to(room_page, f"/key/{next(unused_keys)}")
    expect(room_page.locator("#outbox")).to_contain_text("1 recording made with another API key")
    expect(room_page.locator("main")).not_to_contain_text("classroom-1")
    room_page.unroute(UPLOAD_URL)
    navigate_to(room_page, f"/key/{api_key}")
    expect(room_page.locator("#survey")).to_contain_text("1 recording")
    assert get_room(client, "a")["observations"] == 1
