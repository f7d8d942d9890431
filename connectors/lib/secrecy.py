"""What looks like a credential: the one place that judges a header, a parameter or a path."""

import re
from enum import IntEnum


class Secrecy(IntEnum):
    SETTING = 0  # Such as a version or an account's number. Masking it would damage results.
    POSSIBLE = 1  # An import keeps it in the vault, and it is masked.
    CERTAIN = 2  # It is also refused wherever it would be stored in the clear.


# Names are matched as lower-case words with one space between them, and without a leading "x".
ALWAYS_SECRET = re.compile(
    r"access ?token|api ?key|auth ?token|client ?secret|password|secret|token"
    r"|(proxy )?authorization|cookie"
)
MENTIONS_A_SECRET = re.compile(
    r"(key|token|secret|auth|authorization|signature|password|passphrase|credential|code)s?\b"
    r"|\b(sig|pass|pwd|pin|otp|pat|jwt|bearer|cookie)\b"
)
NAMES_A_SECRET = re.compile(
    r"((^|api|access|secret|private|auth) ?(key|code)|token|secret|auth|sig|signature|pass"
    r"|password|credential)$"
)
MAY_HOLD_A_SECRET = re.compile(r"^.$|\b(config|session|login|licen[cs]e|dsn|connection)\b")
NAMES_A_THING = re.compile(
    r"(project|issue|space|board|sort|partition|country|language|currency|region) ?(key|code)$"
)
NAMES_AN_ID = re.compile(
    r"( id|ref|slug|account|tenant|project|org|organi[sz]ation|workspace|team|site|space) ?(id)?$"
)
NAMES_A_SETTING = re.compile(
    r"\b(version|env|environment|stage|mode|level|region|locale|language|format|time ?zone|model"
    r"|tool(set)?s?|features?|beta|scopes?|read ?only|repo|repository|branch|database|schema"
    r"|host|domain|url|email|user|username|name|agent|source|type)$"
)
CARRIES_A_SECRET = re.compile(
    r"^(?i:bearer|basic|token) |://[^/\s]*:[^/\s]+@|(?i:password|pwd)="
    r"|^(sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|eyJ)[\w.-]{16}"
)
LIKE_A_KEY = re.compile(r"(?=.*[0-9])[^ ,]{12}|[^ ,]{20}")
VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")


def secrecy(name: str, value: str) -> Secrecy:
    name = _in_words(name)
    if ALWAYS_SECRET.fullmatch(name) or CARRIES_A_SECRET.search(value):
        return Secrecy.CERTAIN
    is_random = _has_random_run(value)
    if NAMES_A_THING.search(name) and not is_random:
        return Secrecy.SETTING
    if MENTIONS_A_SECRET.search(name):
        is_key = LIKE_A_KEY.match(value) and (is_random or NAMES_A_SECRET.search(name))
        is_certain = is_key or (name.endswith(("password", "secret")) and len(value) >= 8)
        return Secrecy.CERTAIN if is_certain else Secrecy.POSSIBLE
    if MAY_HOLD_A_SECRET.search(name) or (is_random and not NAMES_AN_ID.search(name)):
        return Secrecy.POSSIBLE
    return Secrecy.SETTING


def is_surely_a_setting(name: str, value: str) -> bool:
    """Not merely unlike a credential: its name says what else it is."""
    names = (NAMES_A_SETTING, NAMES_AN_ID, NAMES_A_THING)
    return any(each.search(_in_words(name)) for each in names) and not _has_random_run(value)


def _in_words(name: str) -> str:
    return " ".join(WORD_OR_NUMBER.findall(name)).lower().removeprefix("x ")


def looks_random(value: str) -> bool:
    """For a value without a name, such as a part of a URL's path."""
    return len(value) >= 16 and _has_random_run(value)


def _has_random_run(value: str) -> bool:
    return any(map(_is_random, re.findall("[A-Za-z0-9]{8,}", value)))


def _is_random(run: str) -> bool:
    """Words keep to one case for several letters, have vowels, and seldom have digits between."""
    if run.isdigit():
        return False
    pieces = WORD_OR_NUMBER.findall(run)
    odd = [piece for piece in pieces if len(piece) == 1 or not VOWEL.search(piece)]
    if len(run) / len(pieces) < 3 or len(odd) >= 3:
        return True
    is_hex = re.fullmatch("(?i:[0-9a-f]{12,})", run) is not None
    return is_hex or (len(run) >= 16 and len(VOWEL.findall(run)) < len(run) / 5)
