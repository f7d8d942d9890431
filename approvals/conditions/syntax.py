"""Taking the text of a valid condition apart. The CEL library does not give out its tree."""

import re

_TEXT = r"""[rR]('''|"{3}|['"]).*?\1|('''|"{3}|['"])(?:\\.|[^\\])*?\2"""
# Brackets, choices and comments. Texts are matched so that what is in them does not count.
_TOKEN = re.compile(_TEXT + r"|//[^\n]*|\|\||&&|[][(){}?:]", re.DOTALL)
_ARGUMENT = re.compile(r"""\bargs(?:\.\w+\b(?!\s*\()|\[["'][^]]*\])*""")
_LOOP = re.compile(r"\.\s*(all|exists|exists_one|filter|map)\s*\(")


def without_comments(condition: str) -> str:
    return _TOKEN.sub(lambda token: "" if token[0].startswith("//") else token[0], condition)


def names_key(condition: str, key: str) -> bool:
    return bool(re.search(rf"""(\.\s*|\[\s*["']){re.escape(key)}(?!\w)""", condition))


def arguments_read(condition: str) -> list[str]:
    return _ARGUMENT.findall(condition)


def looped_over(condition: str) -> str | None:
    """What stands before its first loop, if it has one."""
    loop = _LOOP.search(condition)
    return condition[: loop.start()] if loop else None


def has_alternatives(condition: str) -> bool:
    return any(token[0] in ("||", "&&", "?") for token in _TOKEN.finditer(condition))


def choice(condition: str) -> list[str]:
    """The three parts of `a ? b : c`. Empty if it is something else."""
    tokens = iter(_outermost(condition))
    cuts = [next((token for token in tokens if token[0] == sign), None) for sign in "?:"]
    return _between(condition, list(filter(None, cuts))) if all(cuts) else []


def operands(condition: str) -> list[str]:
    """Of its outermost `||`, `&&` or brackets. A chain is cut whole, since it may have hundreds."""
    tokens = _outermost(condition)
    for sign in ("||", "&&"):
        if cuts := [token for token in tokens if token[0] == sign]:
            return _between(condition, cuts)
    inside = re.fullmatch(r"[\s!]*\((.*)\)\s*", condition, re.DOTALL)
    return [inside[1]] if inside and len(tokens) == 2 else []


def _between(condition: str, cuts: list[re.Match[str]]) -> list[str]:
    starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), None]
    return [condition[start:end] for start, end in zip(starts, ends, strict=True)]


def _outermost(condition: str) -> list[re.Match[str]]:
    depth, found = 0, []
    for token in _TOKEN.finditer(condition):
        depth -= token[0] in ")]}"
        if depth == 0:
            found.append(token)
        depth += token[0] in "([{"
    return found
