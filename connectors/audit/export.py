"""The audit log as a file, a few entries at a time."""

import csv
import io
import json
import re
from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from connectors.audit.models import Entry

COLUMNS = ("id", "at", "who", "via", "action", "kind", "subject", "subject_id", "details")
AT_ONCE = 1000
FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[ "]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
Rows = list[tuple[Any, ...]]


def _json_lines(rows: Rows) -> str:
    return "".join(json.dumps(dict(zip(COLUMNS, row, strict=True))) + "\n" for row in rows)


def _csv(rows: Rows) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows([_inert(str(v)) for v in r] for r in rows)
    return written.getvalue()


def _inert(cell: str) -> str:
    """A spreadsheet runs what looks like a formula. Where its separator is not the comma, it can
    also start a cell at a semicolon, a tab or a line break, whatever the quotes say."""
    return FORMULA.sub(r"\1'", cell)


# The first line, and how to write the rest. Excel needs the mark to read UTF-8.
FORMATS: dict[str, tuple[str, Callable[[Rows], str]]] = {
    "jsonl": ("", _json_lines),
    "csv": ("\ufeff" + ",".join(COLUMNS) + "\r\n", _csv),
}


def next_part(entries: QuerySet[Entry], form: str, after: int) -> tuple[str, int]:
    """The text that follows the entry with that id, and the last id in it. Empty at the end."""
    found = entries.filter(pk__gt=after).order_by("pk").values_list(*COLUMNS)[:AT_ONCE]
    rows = [(pk, at.isoformat(), *rest) for pk, at, *rest in found]
    return FORMATS[form][1](rows), rows[-1][0] if rows else after
