"""Reading the inbox's pages without a browser."""

import html
import re

from django.utils.html import strip_tags

HTMX = {"HX-Request": "true"}


def id_of(call):
    return call["approval"]["id"]


def words(page):
    """What a person would read."""
    assert page.status_code == 200
    spaced = re.sub(r"(?=</?(div|p|td|th)\b)", " ", page.text)
    return " ".join(html.unescape(strip_tags(spaced)).split())


def poll(browser, page, query=""):
    """The request that this page would make a second later."""
    has = re.findall(r'name="(shown|warned|counted)" value="(.*?)"', page.text)
    return browser.get(f"/inbox/changes/?{query}&" + "&".join(map("=".join, has)))
