"""The manual, cut at its headings."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.utils.text import slugify

from connectors.lib import text
from connectors.lib.fulltext import Index

EXCERPT_LENGTH = 300


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    text: str


@cache
def by_id() -> dict[str, Section]:
    package = Path(__file__).parents[1]
    # The wheel puts the manual in the package. A checkout keeps it at its top.
    folder = package / "docs" if (package / "docs").exists() else package.with_name("docs")
    sections = {}
    for page in sorted(folder.glob("*.md")):
        opening, *parts = re.split(r"^(?=## )", page.read_text("utf-8"), flags=re.MULTILINE)
        page_title = opening.partition("\n")[0].lstrip("# ")
        sections[page.stem] = Section(page.stem, page_title, opening.strip())
        for part in parts:
            title = part.partition("\n")[0].lstrip("# ")
            section_id = f"{page.stem}#{slugify(title)}"
            sections[section_id] = Section(section_id, f"{page_title}: {title}", part.strip())
    return sections


def search(query: str, limit: int = 5) -> list[dict[str, str]]:
    sections = list(by_id().values())
    return [
        {
            "id": s.id,
            "title": s.title,
            "excerpt": text.excerpt(s.text.partition("\n")[2].strip(), EXCERPT_LENGTH),
        }
        for s in map(sections.__getitem__, _index().search(query, limit))
    ]


@cache
def _index() -> Index:
    return Index(((section.title, section.text) for section in by_id().values()), body_weight=2)
