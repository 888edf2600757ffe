from playwright.sync_api import expect, sync_playwright

from support.audio import EXAMPLES
from support.server import require_executable, run_server


def test_docs_page_sends_authorized_request_without_invented_values(tmp_path):
    with run_server(tmp_path, api_keys="secret") as (_, client), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=require_executable("chromium")).new_page()
        requested_urls = []
        page.on("request", lambda request: requested_urls.append(request.url))
        page.goto(f"{client.base_url}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill("secret")
        page.locator(".auth-btn-wrapper .authorize").click()
        page.locator(".btn-done").click()
        operation = page.locator(".opblock[id$='-estimate_recording']")
        operation.locator(".opblock-summary-control").click()
        operation.locator("input[type=file]").set_input_files(EXAMPLES / "office-1.opus")
        operation.get_by_role("button", name="Execute").click()
        expect(operation.locator(".live-responses-table")).to_contain_text("rt60_mid_s", timeout=60_000)
        page.locator(".opblock[id$='-separate'] .opblock-summary-control").click()
        expect(page.locator("[data-property-name=sources] input[type=text]")).to_have_value("")
    assert all(url.startswith((str(client.base_url), "blob:")) for url in requested_urls)
