"""Keeping a text about a connector's tools true when they get another slug."""

import re
from collections.abc import Iterable

from connectors.tools import Tool

NAME = r"[\w-]+"
# What shows that an ordinary word is meant as the name of a tool.
BEFORE_A_NAME = re.compile(r"([`\"'“]|\b(call|invoke|run|tool|use)s? )\Z", re.IGNORECASE)
AFTER_A_NAME = re.compile(r"[:(]| (tool|webhook)\b")


def renamed(text: str, old_slug: str, new_slug: str, tool_names: Iterable[str]) -> str:
    """For tools that agents know as slug__tool. A long name is cut according to its slug."""
    tools = (Tool({"name": name}, enabled=True, ask=True) for name in tool_names)
    exact = {tool.public_name(old_slug): tool.public_name(new_slug) for tool in tools}

    def rename(found: re.Match[str]) -> str:
        slug, separator, rest = found[0].partition("__")
        is_ours = separator and slug == old_slug
        return exact.get(found[0]) or (f"{new_slug}__{rest}" if is_ours else found[0])

    return re.sub(NAME, rename, text, flags=re.ASCII)


def renamed_webhook(text: str, old_slug: str, new_slug: str) -> str:
    """Its slug is its whole name, and may be a word that the text also uses as a word."""

    def rename(found: re.Match[str]) -> str:
        is_a_name = found[0] == old_slug and (
            not old_slug.isalpha()
            or BEFORE_A_NAME.search(text, max(0, found.start() - 10), found.start())
            or AFTER_A_NAME.match(text, found.end())
        )
        return new_slug if is_a_name else found[0]

    return re.sub(NAME, rename, text, flags=re.ASCII)
