"""The manual, cut at its headings, with ranked search from SQLite's FTS5."""

import re
import sqlite3
import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from django.utils.text import slugify

_searching = threading.Lock()
# Nearly every question has these, and a short section that repeats them would rank first.
COMMON = re.compile(
    "an?|and|are|can|do|does|for|how|i|in|is|it|my|of|on|the|to|what|when|where|which|who|why"
)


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
    words = [word for word in re.findall(r"\w+", query.lower()) if not COMMON.fullmatch(word)][:50]
    with _searching:
        found = _index().execute(
            "SELECT id, title, snippet(manual, 2, '', '', '…', 40) FROM manual "
            "WHERE manual MATCH ? ORDER BY bm25(manual, 0, 5, 1) LIMIT ?",
            [" OR ".join(f'"{word}"' for word in words) or '""', limit],
        )
        return [dict(zip(("id", "title", "excerpt"), row, strict=True)) for row in found]


@cache
def _index() -> sqlite3.Connection:
    index = sqlite3.connect(":memory:", check_same_thread=False)
    index.execute(
        "CREATE VIRTUAL TABLE manual USING fts5(id UNINDEXED, title, text, tokenize=porter)"
    )
    index.executemany("INSERT INTO manual VALUES (:id, :title, :text)", map(vars, by_id().values()))
    return index
