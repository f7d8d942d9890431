"""Hiding a secret that a server echoes, however its encoder has spelled it."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from html.entities import html5
from typing import Any
from urllib.parse import unquote

from connectors.lib import jsontext
from connectors.lib.secrecy import Secrecy, looks_random, secrecy

MASK = "[secret]"
SHORTEST = 8  # Masking anything shorter would damage ordinary text.
# Encoders escape what other encoders have escaped: JSON in JSON, a URL in a URL, HTML in JSON.
BACKSLASH, PERCENT = r"(?:\\{1,8}|(?:%5[Cc]){1,2})", "%(?:25){0,3}"
AMPERSAND = rf"(?:&#38;|&|%26|{BACKSLASH}u0026)(?:amp;){{0,3}}"
HASH, SEMICOLON = "(?:#|%23)", "(?:;|%3[Bb])"
SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
BASE64_TWINS = {"+": "-", "/": "_"}  # In its alphabet for URLs.
FILE_KEYS = {"blob", "data"}  # Of a resource, an image or audio in an MCP result.
FORM_TWINS = {" ": "+", "+": " "}  # A form encodes the one, and decodes the other.
# Mail, PEM and YAML wrap long lines. Quoted-printable puts = before the break.
LINE_BREAK = rf"(?:=?(?:[\r\n]|{BACKSLASH}[rn]|%0[AD]|&#1[03];){{1,2}} {{0,16}})?"
SHORTEST_LINE = 60
WORD_STARTS = r"(?:(?<!\w)(?<!\d\.)|(?<=%[0-9A-Fa-f]{2})|(?<=\\[nrt])|(?<=\\u[0-9A-Fa-f]{4}))"


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part for secret in secrets for part in _parts(secret) if len(part) >= SHORTEST}
        needles = [needle for part in parts for needle in _needles(part)]
        self._needles = sorted(needles, key=lambda needle: len(needle.text), reverse=True)

    def __repr__(self) -> str:
        return "<Masker>"

    def text(self, text: str) -> str:
        return _mask(text, self._needles)

    def value(self, value: Any, *, keep_names: bool = False) -> Any:
        """A JSON value without the secrets. `keep_names` spares a schema's property names."""
        if not self._needles:
            return value
        written = jsontext.dumps(value)
        if any(needle.may_be_in(written) for needle in self._needles):
            return _walk(value, self._needles, keep_names)
        return value


class Needle:
    """One text to find, in which any character but a letter or a digit may be escaped."""

    def __init__(self, text: str, *, is_base64: bool = False) -> None:
        self.text, self._is_base64 = text, is_base64
        # No encoder changes these, and looking for them is far quicker than the pattern.
        run = max(re.split("[^A-Za-z0-9]", text), key=len)
        half = min(len(run), SHORTEST_LINE) // 2
        # A line break can fall inside one half, but not inside both.
        self._may_wrap = is_base64 or half >= SHORTEST
        self._anchors = (run[:half], run[half : 2 * half]) if self._may_wrap else (run,)

    def may_be_in(self, text: str) -> bool:
        return any(map(text.__contains__, self._anchors))

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        written = (LINE_BREAK if self._may_wrap else "").join(
            letter if letter.isascii() and letter.isalnum() else self._any_spelling(letter)
            for letter in self.text
        )
        # A PIN or a plain word also turns up inside longer numbers and names, by chance.
        is_plain = re.fullmatch("[0-9]{,12}|[A-Za-z][a-z]{,11}", self.text)
        return re.compile(rf"{WORD_STARTS}{written}(?!\w)" if is_plain else written)

    def _any_spelling(self, letter: str) -> str:
        twins = BASE64_TWINS if self._is_base64 else {}
        same = {letter, twins.get(letter, letter), FORM_TWINS.get(letter, letter)}
        return f"(?:{'|'.join(spelling for each in sorted(same) for spelling in _spellings(each))})"


def _spellings(letter: str) -> list[str]:
    """As patterns, the escapes before the letter itself, because they can start with it."""
    code, utf8 = ord(letter), letter.encode(errors="surrogatepass")
    utf16 = letter.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    names = [name[:-1] for name, meant in html5.items() if meant == letter and name[-1] == ";"]
    entities = "|".join([f"{HASH}0*{code}", f"{HASH}(?i:x0*{code:x})", *names])
    return [
        "".join(f"{BACKSLASH}(?i:u{unit})" for unit in utf16),
        f"{BACKSLASH}(?i:x{code:02x})",
        "".join(f"={byte:02X}" for byte in utf8),
        f"{BACKSLASH}?" + "".join(f"{PERCENT}(?i:{byte:02x})" for byte in utf8),
        f"{BACKSLASH}?{AMPERSAND}(?:{entities}){SEMICOLON}",
        BACKSLASH + re.escape(SHORT_ESCAPES.get(letter, letter)),
        re.escape(letter),
    ]


def _parts(secret: str) -> Iterator[str]:
    """A value is also echoed in pieces: the token, a cookie, the password in Basic or in a URL."""
    scheme, _, token = secret.partition(" ")
    named = re.findall(r'([^;,{"=:]+)"?\s*[=:]\s*"?([^;\s",}]+)', secret)
    for part in (
        *(secret, token, secret.rstrip("="), token.rstrip("=")),
        *(value for name, value in named if secrecy(name, value) > Secrecy.SETTING),
        *filter(looks_random, re.split(r'[\s;,"@:=]', secret)),
        *re.findall(r"://[^/:]*:([^/]+)@", secret),
    ):
        yield from (part, unquote(part))
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = (pair := base64.b64decode(token).decode()).partition(":")
            yield from (pair, password)
            if looks_random(user) or len(password) <= 1:  # The key is in its place.
                yield user


def _needles(part: str) -> Iterator[Needle]:
    data = part.encode(errors="surrogatepass")
    yield from (Needle(part), Needle(data.hex()), Needle(data.hex().upper()))
    # Inside longer base64 it can start at three places, and its neighbours blur both its ends.
    for before, blurred in ((0, 0), (1, 2), (2, 3)):
        encoded = base64.b64encode(bytes(before) + data).decode()
        yield Needle(encoded[blurred : (before + len(data)) * 4 // 3], is_base64=True)


def _mask(text: str, needles: list[Needle]) -> str:
    for needle in needles:
        if needle.may_be_in(text):
            text = needle.pattern.sub(MASK, text)
    return text


def _file(content: Any, needles: list[Needle]) -> Any:
    """A file is masked inside its base64, because clients refuse base64 that is broken."""
    if isinstance(content, str) and _mask(content, needles) != content:
        with suppress(ValueError):
            decoded = base64.b64decode("".join(content.split()), validate=True)
            masked = _mask(decoded.decode("latin-1"), needles)
            if masked.encode("latin-1") == decoded:  # It only looks like base64.
                return content
            return base64.b64encode(masked.encode("latin-1")).decode()
    return content


def _walk(value: Any, needles: list[Needle], keep_names: bool) -> Any:
    if isinstance(value, dict) and keep_names:
        return {
            key: item if key in ("required", "$ref") else _walk(item, needles, True)
            for key, item in value.items()
        }
    if isinstance(value, dict):
        value = value | {key: _file(value[key], needles) for key in FILE_KEYS & value.keys()}
        return {_mask(key, needles): _walk(item, needles, False) for key, item in value.items()}
    if isinstance(value, list):
        return [_walk(item, needles, keep_names) for item in value]
    masked = _mask(str(value), needles)
    return value if masked == str(value) else masked
