"""How two versions of a connector differ."""

from dataclasses import dataclass
from difflib import SequenceMatcher

from connectors.lib import jsontext, text
from connectors.models import Version
from connectors.signin import METHODS
from connectors.targets import extras
from connectors.tools import Tool


@dataclass(frozen=True)
class Change:
    subject: str
    summary: str
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        values = (text.excerpt(" ".join(v.split()), 300) for v in (self.before, self.after) if v)
        return f"{self.subject}: {self.summary} {' → '.join(values)}".strip()


def versions(old: Version, new: Version) -> list[Change]:
    before, after = _settings(old), _settings(new)
    changed = [name for name in after if before[name] != after[name]]
    settings = [Change(name, "changed", before[name], after[name]) for name in changed]
    return settings + tools(old.tools, new.tools)


def tools(old: list[Tool], new: list[Tool]) -> list[Change]:
    before = {tool.name: tool for tool in old if not tool.gone}
    changes = []
    for tool in new:
        if tool.gone:
            continue
        was = before.pop(tool.name, None)
        if was is None:
            changes.append(Change(tool.name, "new", after=_switches(tool)))
            continue
        if _switches(was) != _switches(tool):
            changes.append(Change(tool.name, "switches changed", _switches(was), _switches(tool)))
        if was.definition != tool.definition:
            shown = jsontext.pretty(was.definition), jsontext.pretty(tool.definition)
            changes.append(Change(tool.name, "definition changed", *shown))
    return changes + [Change(name, "no longer offered") for name in before]


def _switches(tool: Tool) -> str:
    return f"{'On' if tool.enabled else 'Off'}, {'asks first' if tool.ask else 'does not ask'}"


def _settings(version: Version) -> dict[str, str]:
    webhook = version.webhook or {}
    options = jsontext.pretty(version.signin_options) if version.signin_options else ""
    return {
        "URL": version.url,
        "Headers": extras.HeadersField.as_lines(version.headers),
        "Query parameters": extras.QueryField.as_lines(version.query),
        "Document": version.document,
        "Transport": version.get_transport_display(),
        "Method": webhook.get("method", ""),
        "Waits for the response": "Yes" if webhook.get("wait") else "No",
        "Time limit": f"{version.timeout} s",
        "Sign-in": f"{METHODS[version.signin].label}\n{options}",
        "Plain http": "Accepted" if version.allow_http else "Not accepted",
        "Guide": version.guide,
    }


def side_by_side(old: Tool, new: Tool) -> list[list[tuple[str, bool]]]:
    """The lines of both definitions, each with whether it differs."""
    sides = [jsontext.pretty(tool.definition).split("\n") for tool in (old, new)]
    same = SequenceMatcher(None, sides[0], sides[1]).get_matching_blocks()
    unchanged = [{block[side] + n for block in same for n in range(block.size)} for side in (0, 1)]
    return [
        [(line, number not in kept) for number, line in enumerate(lines)]
        for lines, kept in zip(sides, unchanged, strict=True)
    ]
