"""How two versions of a connector differ."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from connectors.audit import log
from connectors.egress import urls
from connectors.lib import jsontext, text
from connectors.lib.secrecy import Secrecy, secrecy
from connectors.models import Version
from connectors.signin import METHODS
from connectors.targets import extras
from connectors.tools import Tool

HIDDEN = "[secret]"
LONGEST, CONTEXT = 300, 60  # Characters of a value in the audit log, and of those, unchanged ones.


@dataclass(frozen=True)
class Change:
    subject: str
    summary: str
    before: str = ""
    after: str = ""


def versions(old: Version, new: Version, *, with_secrets: bool = True) -> list[Change]:
    return _changed_settings(old, new, with_secrets) + tools(old.tools, new.tools)


def _changed_settings(old: Version, new: Version, with_secrets: bool) -> list[Change]:
    before, after = _settings(old), _settings(new)
    changed = [name for name in after if before[name] != after[name]]
    if not with_secrets:
        before, after = _settings(without_secrets(old)), _settings(without_secrets(new))
    return [Change(name, "changed", before[name], after[name]) for name in changed]


def for_log(old: Version | None, new: Version) -> list[str]:
    """A short line for each change, with the old and the new value."""
    if old is None:
        return [f"URL: {without_secrets(new).url}", f"Tools on: {', '.join(new.enabled_tools)}"]
    settings = _changed_settings(old, new, with_secrets=False)
    lines = [f"{change.subject}: {_from_to(change.before, change.after)}" for change in settings]
    for change in tools(old.tools, new.tools):
        values = _from_to(change.before, change.after) if change.before else change.after
        lines.append(f"{change.subject}: {change.summary}{': ' if values else ''}{values}")
    return lines


def without_secrets(version: Version) -> Version:
    """For the log, and for people who may only look. A webhook's URL can be its only key."""
    url = version.url
    for part in urls.random_parts(url) if version.signin == "none" else ():
        url = url.replace(part, HIDDEN)
    headers, query = (
        {k: HIDDEN if secrecy(k, v) > Secrecy.SETTING else v for k, v in values.items()}
        for values in (version.headers, version.query)
    )
    return version.propose(url=url, headers=headers, query=query)


def _from_to(before: str, after: str) -> str:
    """Long values are shown from just before the first place where they differ."""
    values = [log.QUERY.sub("?…", " ".join(value.split())) for value in (before, after)]
    differing = (n for n, (a, b) in enumerate(zip_longest(*values)) if a != b)
    start = next(differing, 0) - CONTEXT
    if start > 0 and max(map(len, values)) > LONGEST:
        values = [f"…{value[start:]}" for value in values]
    return " → ".join(text.excerpt(value, LONGEST) or "(none)" for value in values)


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
