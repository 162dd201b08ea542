"""`/docs` in Chromium, and the description behind it."""

import httpx
import pytest
from playwright.sync_api import expect

from services import serving
from synthetic import LABELMILL

TOKEN = "made-up"
ANSWERS = {"/predict": '"scores"', "/explain": '"base_score"', "/v2/models/{name}/infer": '"model_version": "2"'}


def authorize(page, token):
    page.get_by_role("button", name="Authorize", exact=True).click()
    if page.get_by_text("Logout").count():
        page.get_by_text("Logout").click()
    page.locator(".modal-ux input").fill(token)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()


@pytest.mark.parametrize("token", [TOKEN, None])
def test_a_browser_opens_it_and_tries_a_request(two_days, page, token):
    asked = []
    faults = []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.set_default_timeout(30_000)
    expect.set_options(timeout=30_000)
    with serving([LABELMILL, "serve", "-c", two_days.path], env={"LABELMILL_TOKEN": token} if token else {}) as server:
        page.goto(f"{server.url}/docs/")
        expect(page.locator(".info .title")).to_contain_text("churn")
        assert page.title() == "churn (labelmill)"
        if token:
            assert "amount" not in httpx.get(f"{server.url}/docs/openapi.json").text
            authorize(page, "wrong")
            expect(page.locator(".info")).to_contain_text("refused that token")
            authorize(page, token)
        expect(page.locator(".info")).to_contain_text("Version 2 is serving")
        for path, words in ANSWERS.items():
            operation = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
            operation.locator(".opblock-summary-control").click()
            assert '"amount"' in operation.locator("textarea").input_value()
            operation.get_by_role("button", name="Execute").click()
            expect(operation.locator(".live-responses-table")).to_contain_text(words)
    assert faults == []
    assert [url for url in asked if not url.startswith((server.url, "data:", "blob:"))] == []
