"""Finding every kind of page by following links, so that a new one is tested too."""

import re

# The links that a person can follow, without downloads and other sites.
LINKS = """() => [...document.links]
    .filter((link) => link.origin === location.origin)
    .map((link) => link.pathname + (link.search === "?kind=webhook" ? link.search : ""))"""
NOT_PAGES = re.compile(r"/(files|download|export|history|sso|static)/|^/admin/\w+/$")


def kind_of(path):
    return re.sub(r"/([0-9a-f-]{36}|\d+)(?=/)", "/ID", path)


def pages_from(page, *starts):
    """Opens each start, and one page of each other kind. Yields its path while it is open."""
    queue, seen = list(starts), set(map(kind_of, starts))
    while queue:
        path = queue.pop(0)
        assert page.goto(path).ok, path
        for link in page.evaluate(LINKS):
            if kind_of(link) not in seen and not NOT_PAGES.search(link):
                seen.add(kind_of(link))
                queue.append(link)
        yield path
