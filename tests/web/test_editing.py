"""Changes to a room's description, with slow, failing and reordered responses."""

import re

import pytest
from playwright.sync_api import expect

from support.browser import (
    CLASSROOM,
    OFFICE,
    HeldRequests,
    click_button,
    create_room,
    get_room,
    navigate_to,
    open_room,
    submit_field,
    wait_until_saved,
)

LENGTH_FORMAT = {"minimum": 0.5, "maximum": 200, "exponent": 1}
VOLUME_FORMAT = {"minimum": 1, "maximum": 500_000, "exponent": 3}
COUNT_FORMAT = {"minimum": 0, "maximum": 10_000, "isInteger": True}
PARSED_FIELDS = [
    *[(text, LENGTH_FORMAT, 9.5) for text in ["9,5", "9.5", " 9,50 ", "9,5 m", "9.500", "\uff19.\uff15"]],
    ("30 ft", LENGTH_FORMAT, 9.144),
    ("31' 6\"", LENGTH_FORMAT, 9.6012),
    ("", LENGTH_FORMAT, None),
    *[(text, VOLUME_FORMAT, 1250.5) for text in ["1.250,5", "1,250.5", "1 250,5", "1250,5 m³"]],
    ("1,250", VOLUME_FORMAT, "ambiguous"),
    ("1.000", COUNT_FORMAT, "ambiguous"),
    ("2,5", COUNT_FORMAT, "not a whole number"),
    ("950", LENGTH_FORMAT, "outside 0.5 to 200 m"),
    *[(text, LENGTH_FORMAT, "not a number") for text in ["9,5,5", "9 5", "1e1", "0x10", "-9", "950 cm"]],
]


def assert_description(client, room_id, expected):
    room = get_room(client, room_id)
    assert {name: room[name] for name in expected} == expected


def test_parse_field_reads_typed_numbers_or_names_the_cause(page):
    results = page.evaluate(
        """async cases => {
            const { parseField } = await import("./static/units.js");
            return cases.map(([text, format]) => {
                try { return parseField(text, format); } catch (error) { return error.message; }
            });
        }""",
        [list(case) for case in PARSED_FIELDS],
    )
    for (text, _, expected), actual in zip(PARSED_FIELDS, results, strict=True):
        assert expected in str(actual) if isinstance(expected, str) else actual == expected, text


@pytest.mark.usefixtures("rooms")
def test_form_of_a_slow_room_never_holds_the_previous_room(page, client):
    open_room(page, "classroom")
    held = HeldRequests(page, "/rooms/office$")
    navigate_to(page, "office")
    held.wait_for_request()
    expect(page.get_by_role("heading", level=1)).to_have_text("Office")
    expect(page.locator("#details input")).to_have_count(0)
    expect(page.locator(".verdict")).to_have_count(0)
    held.release()
    submit_field(page, "People absent", "4")
    wait_until_saved(page)
    assert_description(client, "office", OFFICE | {"occupants": 4})


@pytest.mark.usefixtures("rooms")
def test_late_response_of_the_previous_room_is_ignored(page):
    held = HeldRequests(page, "/rooms/classroom/assessment", holds_response=True)
    navigate_to(page, "classroom")
    held.wait_for_request()
    open_room(page, "office")
    held.release()
    expect(page.locator(".verdict")).to_contain_text("DIN")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Office")


@pytest.mark.usefixtures("rooms")
def test_reordered_responses_show_the_newest_edit(page):
    open_room(page, "classroom")
    held = HeldRequests(page, "/assessment", holds_response=True)
    page.get_by_label("Use").select_option("listening")
    held.wait_for_request()
    page.get_by_label("Use").select_option("teaching")
    expect(page.locator(".verdict")).to_contain_text("DIN")
    held.release()
    expect(page.locator(".verdict")).to_contain_text("DIN")


@pytest.mark.usefixtures("rooms")
def test_offline_edits_reach_their_own_rooms(page, client):
    open_room(page, "office")
    open_room(page, "classroom")
    page.context.set_offline(True)
    submit_field(page, "Name", "Music room")
    navigate_to(page, "office")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Office")
    submit_field(page, "Height", "3")
    expect(page.locator(".banners")).to_contain_text("2 changes will be sent")
    page.context.set_offline(False)
    wait_until_saved(page)
    expect(page.locator(".banners .message, [role=alert]")).to_have_count(0)
    assert_description(client, "classroom", CLASSROOM | {"name": "Music room"})
    assert_description(client, "office", OFFICE | {"dimensions_m": [5, 4, 3]})


def test_edit_does_not_overtake_one_that_waits_for_its_retry(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    sent_fields = []

    def fail_first_patch(route):
        if route.request.method != "PATCH":
            return route.continue_()
        sent_fields.extend(route.request.post_data_json)
        return route.fulfill(status=503) if len(sent_fields) == 1 else route.continue_()

    page.route("**/rooms/a", fail_first_patch)
    submit_field(page, "Name", "Music room")
    submit_field(page, "Height", "4")
    wait_until_saved(page)
    assert sent_fields == ["name", "name", "dimensions_m"]


def test_stale_tab_changes_only_the_edited_value(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    client.patch("/rooms/a", json={"name": "Renamed", "dimensions_m": [9, 8, 4]}).raise_for_status()
    submit_field(page, "Length", "9,5")
    wait_until_saved(page)
    assert_description(client, "a", {"name": "Renamed", "use": "classroom", "dimensions_m": [9.5, 8, 4]})


def test_second_tab_shows_an_edit(page, open_page, client):
    create_room(client, "a", CLASSROOM)
    second_page = open_page(page.context)
    open_room(page, "a")
    open_room(second_page, "a")
    submit_field(page, "Name", "Renamed")
    wait_until_saved(page)
    wait_until_saved(second_page)
    expect(second_page.get_by_label("Name", exact=True)).to_have_value("Renamed")


def test_invalid_size_is_reported_and_blocks_no_other_field(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    page.get_by_label("Length").fill("950")
    submit_field(page, "Name", "Renamed")
    expect(page.locator(".field-error")).to_have_text('Not saved. "950" is outside 0.5 to 200 m.')
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    assert_description(client, "a", CLASSROOM | {"name": "Renamed"})


def test_rejected_edit_is_reported_until_it_is_corrected(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    page.route("**/rooms/a", lambda route: route.fulfill(status=422, json={"detail": "Too many."}), times=1)
    submit_field(page, "People absent", "900")
    expect(page.locator(".field-error")).to_have_text("Not saved. Too many.")
    submit_field(page, "People absent", "20")
    wait_until_saved(page)
    expect(page.locator(".field-error, [role=alert]")).to_have_count(0)


def test_name_is_saved_on_reload_without_leaving_the_field(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    page.get_by_label("Name", exact=True).fill("Renamed")
    page.reload()
    wait_until_saved(page)
    assert get_room(client, "a")["name"] == "Renamed"


def test_feet_are_converted_and_leave_unedited_sides_exact(page, client):
    create_room(client, "a", CLASSROOM, "classroom-1.opus")
    open_room(page, "a")
    page.get_by_text("Feet").click()
    expect(page.get_by_label("Width, ft")).to_have_value("22.97")
    submit_field(page, "Length, ft", "30")
    wait_until_saved(page)
    assert get_room(client, "a")["dimensions_m"] == [9.144, 7, 3]
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"\d{3} ft² of"))


def test_occupants_persist_and_label_the_judged_rt60(page, client):
    create_room(client, "a", CLASSROOM | {"use": "teaching"}, "classroom-1.opus")
    open_room(page, "a")
    submit_field(page, "People absent", "25")
    wait_until_saved(page)
    page.reload()
    expect(page.get_by_label("People absent")).to_have_value("25")
    judged_s = client.get("/rooms/a/assessment").json()["bands"][0]["rt60_s"]["value"]
    cell = page.locator("td[data-label='RT60 with 25 occupants'] .value").first
    assert float(cell.text_content().split()[0]) == pytest.approx(judged_s, abs=0.006)


def test_custom_limits_give_a_verdict_without_a_use(page, client):
    create_room(client, "a", {"name": "Studio"}, "classroom-1.opus")
    open_room(page, "a")
    submit_field(page, "Maximum RT60", "4,5")
    expect(page.locator(".verdict .badge")).to_have_text("Pass")
    assert get_room(client, "a")["rt60_limits_s"] == [0, 4.5]


def test_delete_room_moves_the_focus_to_the_survey(page, client):
    create_room(client, "a", CLASSROOM)
    open_room(page, "a")
    with page.expect_response(lambda response: response.request.method == "DELETE"):
        click_button(page, "Delete room")
    expect(page.get_by_role("heading", name="Rooms", exact=True)).to_be_focused()
    expect(page.locator("#survey")).to_contain_text("No rooms yet")
    assert client.get("/rooms/a").status_code == 404


def test_load_error_disappears_after_recovery(page, client):
    create_room(client, "a", CLASSROOM, "classroom-1.opus")
    page.route(
        re.compile("/estimate$"), lambda route: route.fulfill(status=503, json={"detail": "Busy."}), times=1
    )
    navigate_to(page, "a")
    expect(page.get_by_role("alert")).to_have_text("Busy.")
    expect(page.locator(".verdict .badge")).to_have_text("Fail")
    expect(page.get_by_role("alert")).to_have_count(0)
