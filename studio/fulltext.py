"""Ranked search over a few thousand texts, with SQLite's FTS5."""

import re
import sqlite3
import threading
from collections.abc import Iterable

from connectors import text

# Nearly every question has these, and a short text that repeats them would rank first.
COMMON = re.compile(
    "an?|and|are|can|do|does|for|how|i|in|is|it|my|of|on|the|to|what|when|where|which|who|why"
)
MOST_WORDS = 50


class Index:
    """Each row has a title, which counts for more, and a body."""

    def __init__(self, rows: Iterable[tuple[str, str]]) -> None:
        self._searching = threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        self._index.execute("CREATE VIRTUAL TABLE t USING fts5(title, body, tokenize=porter)")
        storable = ([text.excerpt(part, len(part)) for part in row] for row in rows)
        self._index.executemany("INSERT INTO t VALUES (?, ?)", storable)

    def search(self, query: str, limit: int) -> list[int]:
        """The positions of the best rows, from 0."""
        words = [w for w in re.findall(r"[^\W_]+", query.lower()) if not COMMON.fullmatch(w)]
        with self._searching:
            found = self._index.execute(
                "SELECT rowid - 1 FROM t WHERE t MATCH ? ORDER BY bm25(t, 5, 1) LIMIT ?",
                [" OR ".join(f'"{word}"' for word in words[:MOST_WORDS]) or '""', limit],
            )
            return [position for (position,) in found]
