import re

from support.assessment import store_room

MARKUP = '<img src=x onerror="alert(1)"> & {{ 7 * 7 }}'


def get_text(client, path):
    document = client.get(f"{path}/report").raise_for_status().text
    return " ".join(re.sub(r"<style>.*</style>|<[^>]*>", " ", document, flags=re.DOTALL).split())


def test_report_has_the_assessment_and_its_provenance(client):
    path = store_room(
        client, "a", 1.3, sti=0.5, label="back row", name="B 204", use="classroom", volume_m3=200
    )
    assessment, text = client.get(f"{path}/assessment").json(), get_text(client, path)
    expected = [
        "B 204",
        "Recorded 2024-01-01",
        "Standard ANSI/ASA S12.60",
        "Reverberation Fail",
        "Background noise Not judged",
        assessment["next_step"],
        f"{assessment['bands'][3]['rt60_s']['value']:.2f}",
        assessment["treatment"]["options"][0]["components"][0]["description"],
        "back row 0.50",
        "Model version: test",
        assessment["disclaimer"],
    ]
    assert [phrase for phrase in expected if phrase not in text] == []


def test_report_labels_the_empty_and_the_occupied_room(client):
    path = store_room(client, "a", 1.3, use="teaching", occupants=25, dimensions_m=[9, 7, 3])
    empty_s = client.get(f"{path}/estimate").json()["rt60_s"][0]["value"]
    occupied_s = client.get(f"{path}/assessment").json()["bands"][0]["rt60_s"]["value"]
    assert f"RT60 empty, as recorded, s {empty_s:.2f}" in get_text(client, path)
    assert f"RT60 with 25 occupants, s {occupied_s:.2f}" in get_text(client, path)


def test_report_without_a_target_has_no_verdict(client):
    assert "No verdict" in get_text(client, store_room(client, "a", 0.5))


def test_report_escapes_user_text_and_loads_nothing(client):
    path = store_room(client, "a", 1.3, sti=0.3, label=MARKUP, name=MARKUP, use="classroom")
    document = client.get(f"{path}/report").text
    assert "&lt;img src=x onerror=&#34;alert(1)&#34;&gt; &amp; {{ 7 * 7 }}" in document
    assert not re.search(r"<(img|script|link|iframe)|href=|url\(", document)


def test_report_file_name_is_derived_safely_from_the_name(client):
    response = client.get(f"{store_room(client, 'a', 0.5, name='../Büro; 3')}/report")
    assert response.headers["content-disposition"] == "inline; filename*=UTF-8''B%C3%BCro-3-report.html"
