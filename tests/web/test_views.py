"""The survey, links, the key, downloads, playback, separation, layout and accessibility."""

import csv
import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.audio import encode_wav, load_example
from support.browser import (
    CLASSROOM,
    DESKTOP_VIEWPORT,
    OFFICE,
    PHONE_VIEWPORT,
    HeldRequests,
    choose_files,
    click_button,
    create_room,
    drop_file,
    get_room,
    navigate_to,
    open_room,
    save_download,
)

MARKUP_NAME = '=HYPERLINK("x"),<img src=x onerror=alert(1)>'
MIN_CONTROL_HEIGHT_PX = 44


def create_changed_room(client, room_id):
    """A room that was the example classroom in January, and the example office in February."""
    create_room(client, room_id, CLASSROOM | {"name": "Treated room"})
    periods = {"2026-01": [f"classroom-{number}.opus" for number in (1, 2, 3)], "2026-02": ["office-1.opus"]}
    for month, names in periods.items():
        parts = [part for name in names for part in split_example(name, 3 // len(names))]
        for day, part in enumerate(parts, 1):
            fields = {"recorded_at": f"{month}-0{day}T09:00:00Z", "label": f"Seat {day}"}
            client.post(
                f"/rooms/{room_id}/observations", files={"file": part}, data=fields
            ).raise_for_status()


def split_example(name, part_count):
    samples = load_example(name)
    length = len(samples) // part_count
    return [encode_wav(samples[index * length : (index + 1) * length]) for index in range(part_count)]


def assert_accessible(page):
    violations = (
        Axe().run(page, options={"resultTypes": ["violations"], "iframes": False}).response["violations"]
    )
    assert [(violation["id"], violation["nodes"][0]["html"]) for violation in violations] == []


def assert_fits_viewport(page):
    problems = page.evaluate(
        """minimumHeight => {
            const isVisible = element => element.checkVisibility() && !element.closest("thead");
            const listElements = selector => [...document.querySelectorAll(selector)].filter(isVisible);
            const getBox = element => element.getBoundingClientRect();
            return [
                ...listElements("body *").filter(element => getBox(element).right > innerWidth),
                ...listElements("button, .button, select, summary, nav a").filter(
                    element => getBox(element).height < minimumHeight),
            ].map(element => element.outerHTML.slice(0, 120));
        }""",
        MIN_CONTROL_HEIGHT_PX,
    )
    assert problems == []


@pytest.mark.parametrize(
    ("viewport", "color_scheme"),
    [(PHONE_VIEWPORT, "light"), (DESKTOP_VIEWPORT, "dark")],
    ids=["phone", "desktop"],
)
def test_views_are_accessible_and_fit_the_viewport(open_page, client, viewport, color_scheme):
    create_room(
        client, "a", CLASSROOM | {"name": "W" * 80, "use": "teaching", "occupants": 25}, "classroom-1.opus"
    )
    create_changed_room(client, "b")
    page = open_page(viewport=viewport, color_scheme=color_scheme)

    def check_view(selector):
        expect(page.locator(selector).first).to_be_visible()
        page.locator("details").evaluate_all(
            "elements => elements.forEach(element => { element.open = true; })"
        )
        assert_fits_viewport(page)
        assert_accessible(page)

    check_view(".survey")
    open_room(page, "a")
    click_button(page, "Hear it as it is")
    expect(page.locator("#listening audio")).to_be_visible()
    page.get_by_label("Other room").select_option("b")
    page.get_by_label("Length").fill("x")
    click_button(page, "Record")
    check_view(".field-error")
    open_room(page, "b")
    check_view("#history")
    navigate_to(page, "/separate")
    choose_files(page, "three-talkers.flac")
    check_view("#histogram")
    navigate_to(page, "/key")
    check_view("form.card")


def test_survey_lists_the_worst_room_first_and_searches(open_page, client):
    create_room(client, "a", {"name": "Abstellraum"})
    create_room(client, "b", OFFICE | {"name": "Büro", "use": "classroom"}, "office-1.opus")
    create_room(client, "c", CLASSROOM, "classroom-1.opus")
    page = open_page()
    expect(page.locator(".survey tbody a")).to_have_text(["Classroom", "Büro", "Abstellraum"])
    expect(page.locator(".survey tbody tr").first).to_contain_text(
        re.compile(r"Fail.*1\.\d\d s.*\d+ m²", re.S)
    )
    page.get_by_label("Search rooms").fill("buro")
    expect(page.locator(".survey tbody a")).to_have_text(["Büro"])


def test_survey_reads_every_page(page):
    def fulfill_page(route):
        start = 1000 if "after=" in route.request.url else 0
        items = [{"id": f"r{index}", "observations": 0} for index in range(start, start + 1000)]
        route.fulfill(json={"items": items, "next": None if start else "1000"})

    page.route(re.compile(r"/survey\?"), fulfill_page)
    page.reload()
    expect(page.locator(".survey tbody tr")).to_have_count(100)
    page.get_by_label("Search rooms").fill("r1999")
    expect(page.locator(".survey tbody a")).to_have_text(["r1999"])


def test_downloads_hold_the_verdict_and_keep_names_as_text(open_page, client):
    create_room(client, "a", CLASSROOM | {"name": MARKUP_NAME}, "classroom-1.opus")
    assessment = client.get("/rooms/a/assessment").json()
    expected_cells = {
        f"'{MARKUP_NAME}",
        "fail",
        assessment["standard"],
        assessment["treatment"]["options"][0]["summary"],
    }
    page = open_page()
    survey_name, survey_csv = save_download(page, "Save CSV of all rooms")
    page.get_by_role("link", name=MARKUP_NAME).click()
    room_name, room_csv = save_download(page, "Save CSV")
    for text in (survey_csv, room_csv):
        assert expected_cells <= set(list(csv.reader(text.splitlines()))[1])
    page.get_by_role("link", name="Report").click()
    expect(page.frame_locator("iframe").get_by_role("heading", level=1)).to_contain_text(MARKUP_NAME)
    report_name, report = save_download(page, "Save report")
    assert assessment["standard"] in report
    assert re.fullmatch(r"roomprint-survey_[\d-]+_\d{4}\.csv", survey_name)
    assert re.fullmatch(r"HYPERLINK[\w-]+_[\d-]+_\d{4}\.csv", room_name)
    assert re.fullmatch(r"HYPERLINK[\w-]+_report_[\d-]+_\d{4}\.html", report_name)


def test_room_links_open_with_any_id(page, client, base_url):
    create_room(client, "100%", {"name": "Percent"})
    create_room(client, "B 204 #ü?", {"name": "Reserved characters"})
    for fragment, title in [
        ("100%", "Percent"),
        ("B%20204%20%23%C3%BC%3F", "Reserved characters"),
        ("x", "Room not found"),
    ]:
        page.goto(f"{base_url}/#{fragment}")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
    expect(page.locator("#recorder")).to_have_count(0)


def test_history_shows_the_paired_change(page, client):
    create_changed_room(client, "a")
    open_room(page, "a")
    expect(page.locator("#history .change")).to_contain_text(
        re.compile(r"\d\d% shorter than before.\s+The difference is real")
    )
    expect(page.locator("#observations").get_by_text("before the change")).to_have_count(3)


def test_intelligibility_is_shown_per_position_and_in_the_survey(page, client):
    create_room(client, "a", CLASSROOM, "clap.flac", label="Back row")
    [position] = client.get("/rooms/a/assessment").json()["positions"]
    open_room(page, "a")
    row = page.locator("#positions-table tbody tr")
    expect(row).to_contain_text(re.compile(rf"Back row.*{position['rating']}", re.S))
    assert float(row.locator(".value").first.text_content()) == pytest.approx(
        position["sti"]["value"], abs=0.006
    )
    assert_fits_viewport(page)
    navigate_to(page, "/")
    expect(page.locator(".survey [data-label=STI]")).to_contain_text("0.")


@pytest.mark.usefixtures("rooms")
def test_comparison_names_the_direction_and_can_be_paired(page):
    open_room(page, "classroom")
    page.get_by_label("Other room").select_option("office")
    with page.expect_response(re.compile("other=office&paired=true")):
        page.get_by_label("Paired").check()
    expect(page.locator("#comparison .change")).to_contain_text(
        re.compile(r"In Office, RT60 is \d\d% shorter")
    )


def test_key_link_leaves_no_key_in_the_url(page, api_key):
    assert api_key not in page.url
    assert api_key not in page.evaluate("JSON.stringify(localStorage)")


@pytest.mark.usefixtures("rooms")
def test_key_form_explains_invalid_keys_and_removes_the_key(page, api_key):
    page.get_by_role("link", name="Key").click()
    for key, cause in [(f"\u201c{api_key}\u201d", "the character \u201c"), ("wrong", "rejected this key")]:
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(cause)
    page.get_by_label("Key", exact=True).fill(f" {api_key} ")
    page.get_by_label("Remember").check()
    click_button(page, "Use this key")
    expect(page.locator(".survey tbody tr")).to_have_count(2)
    page.get_by_role("link", name="Key").click()
    click_button(page, "Remove the key")
    expect(page.locator("form.card")).to_contain_text("Enter the key")
    assert not re.search(
        f"{api_key}|Classroom", page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    )


@pytest.mark.usefixtures("rooms")
def test_players_pause_each_other(page):
    open_room(page, "classroom")
    players = page.locator("#listening audio")
    for count, name in enumerate(["Hear it as it is", "Hear it treated"], 1):
        click_button(page, name)
        expect(players).to_have_count(count)
        expect(players.last).to_have_js_property("paused", False)
    expect(players.first).to_have_js_property("paused", True)
    players.first.evaluate("player => player.play()")
    expect(players.last).to_have_js_property("paused", True)
    untreated_s, treated_s = players.evaluate_all("players => players.map(player => player.duration)")
    assert untreated_s > treated_s


@pytest.mark.usefixtures("rooms")
def test_rendering_is_canceled_by_a_room_switch(page):
    open_room(page, "classroom")
    held = HeldRequests(page, "/auralize$")
    click_button(page, "Hear it as it is")
    held.wait_for_request()
    with page.expect_event("requestfailed"):
        open_room(page, "office")
    held.release()
    expect(page.locator("audio, progress")).to_have_count(0)


@pytest.mark.usefixtures("rooms")
def test_dropped_file_is_separated_and_cleared_with_the_key(page, client, unused_keys):
    open_room(page, "office")
    page.get_by_role("link", name="Separate").click()
    drop_file(page, "#separation h2", "three-talkers.flac")
    expect(page.locator(".track-title")).to_have_text(
        ["Talker 1", "Talker 2", "Talker 3", "Noise and reverberation"]
    )
    expect(page.locator("#tracks audio").first).to_have_js_property("duration", 6)
    expect(page.locator(".lane svg:has(rect)")).to_have_count(3)
    expect(page.locator("#histogram .peak.talker-3").first).to_be_visible()
    page.locator(".lane svg").nth(1).click()
    page.wait_for_function("() => document.querySelectorAll('audio')[1].currentTime > 3.1")
    assert get_room(client, "office")["observations"] == 1
    navigate_to(page, f"/key/{next(unused_keys)}")
    page.get_by_role("link", name="Separate").click()
    expect(page.locator("#separation")).to_be_visible()
    expect(page.locator("audio")).to_have_count(0)


def test_second_file_replaces_a_running_separation(page):
    navigate_to(page, "/separate")
    held = HeldRequests(page, "/separate$", "POST")
    choose_files(page, "three-talkers.flac")
    held.wait_for_request()
    page.get_by_role("combobox", name="Talkers").select_option("1")
    with page.expect_event("requestfailed"):
        choose_files(page, "office-1.opus")
    expect(page.locator("#timeline")).to_contain_text("office-1.opus")
    held.release()
    expect(page.locator(".lane svg")).to_have_count(1)


def test_cancel_aborts_the_separation(page):
    navigate_to(page, "/separate")
    held = HeldRequests(page, "/separate$", "POST")
    choose_files(page, "three-talkers.flac")
    held.wait_for_request()
    expect(page.get_by_role("progressbar")).to_be_visible()
    with page.expect_event("requestfailed"):
        click_button(page, "Cancel")
    expect(page.locator("progress, [role=alert], .banners .message")).to_have_count(0)
