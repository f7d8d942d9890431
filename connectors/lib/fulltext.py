"""Ranked search over a few thousand texts, with SQLite's FTS5."""

import re
import sqlite3
import threading
from collections.abc import Iterable

# Nearly every question has these, and a short text that repeats them would rank first.
COMMON = set(
    re.split(
        r"\s+",
        """a an and are as at be by can do does for from has have how i in into is it me my of on
        or our s some someone that the there this to up we what when where which who why with""",
    )
)
# Each stands for the first of its line, in texts and queries alike.
SYNONYMS = {
    word: line.split()[0]
    for line in (
        "create new make generate",
        "get fetch retrieve read view lookup",
        "list show",
        "update edit change modify",
        "delete remove erase destroy",
        "search find",
        "repository repo repos repositories",
        "organization org orgs organisation",
    )
    for word in line.split()
}
MOST_WORDS = 50


class Index:
    """Titles and bodies are ranked apart, so that a long body does not drown a fitting title."""

    def __init__(self, rows: Iterable[tuple[str, str]], *, body_weight: float) -> None:
        self._body_weight = body_weight
        self._searching = threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        for table in ("title", "body"):
            self._index.execute(
                f"CREATE VIRTUAL TABLE {table} USING fts5(t, content='', tokenize=porter)"
            )
        for position, row in enumerate(rows):
            for table, written in zip(("title", "body"), row, strict=True):
                values = (position, " ".join(_words(written)))
                self._index.execute(f"INSERT INTO {table} (rowid, t) VALUES (?, ?)", values)

    def search(self, query: str, limit: int) -> list[int]:
        """The positions of the best rows, from 0."""
        words = list(dict.fromkeys(_words(query)))[:MOST_WORDS]
        match = " OR ".join(f'"{word}"' for word in words) or '""'
        with self._searching:
            found = self._index.execute(
                "SELECT id FROM (SELECT rowid AS id, rank FROM title WHERE title MATCH :match "
                "UNION ALL SELECT rowid, rank * :weight FROM body WHERE body MATCH :match) "
                "GROUP BY id ORDER BY sum(rank), id LIMIT :limit",
                {"match": match, "weight": self._body_weight, "limit": limit},
            )
            return [position for (position,) in found]


def _words(written: str) -> list[str]:
    found = re.findall(r"[^\W_]+", written.lower())
    return [SYNONYMS.get(word, word) for word in found if word not in COMMON]
