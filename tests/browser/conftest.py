import os
import re
import shutil
from pathlib import Path

import pytest
from django.conf import settings
from django.test import Client
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=45_000)  # Some pages wait for a sweep and a worker on a busy machine.
AXE = Path(__file__).parents[1] / "outside/node_modules/axe-core/axe.min.js"
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .filter((found) => ["serious", "critical"].includes(found.impact))
    .flatMap((found) => found.nodes.map((node) => `${found.id} ${node.target}`))"""
# A test is quicker than any person, and would use a page before its styles and scripts arrive.
HIDE_UNTIL_LOADED = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("html { display: none }");
    document.adoptedStyleSheets = [sheet];
    addEventListener("load", () => (document.adoptedStyleSheets = []));
}"""
# Links fade from one scheme's colours to the other's, and halfway their contrast is too low.
FINISH_FADING = """() => {
    const fading = () => document.getAnimations().filter((each) => each instanceof CSSTransition);
    while (fading().length) fading().forEach((each) => each.finish());
}"""


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(program).exists():
            pytest.skip("Needs Chromium.")
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def visit(browser, studio):
    """Opens a page as a person. A script error or a breach of the content policy fails the test."""
    contexts, problems = [], []

    def visit(path, person=None):
        contexts.append(context := browser.new_context(base_url=settings.STUDIO_URL))
        if person:
            client = Client()
            client.force_login(person)
            cookie = {"name": "sessionid", "value": client.cookies["sessionid"].value}
            context.add_cookies([{**cookie, "url": settings.STUDIO_URL}])
        # Not a function, which would hold every request while a test waits outside Playwright.
        context.route(re.compile(r"^(?!https?://127\.0\.0\.1:)"), lambda route: route.abort())
        context.add_init_script(HIDE_UNTIL_LOADED)
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "console", lambda line: "Content Security" in line.text and problems.append(line.text)
        )
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert problems == []


@pytest.fixture
def look():
    """Checks that a page fits a phone, and that axe-core finds nothing serious.

    SCREENSHOTS=folder saves pictures, and has axe-core look at the dark ones too.
    """

    def look(page, name):
        page.wait_for_load_state()
        for width, scheme in ((320, "dark"), (1280, "light")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            page.evaluate(FINISH_FADING)
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(
                    path=f"{folder}/{name}-{width}.png", full_page=True, animations="disabled"
                )
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
            if AXE.exists() and (folder or scheme == "light"):
                if not page.evaluate("'axe' in window"):
                    page.evaluate(AXE.read_text())
                assert page.evaluate(SERIOUS) == [], name

    return look
