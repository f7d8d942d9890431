"""What looks like a credential: the one place that judges a header, a parameter or a path."""

import re
from enum import IntEnum


class Secrecy(IntEnum):
    SETTING = 0  # Such as a version or an account's number. Masking it would damage results.
    POSSIBLE = 1  # An import keeps it in the vault, and it is masked.
    CERTAIN = 2  # It is also refused wherever it would be stored in the clear.


# Names are compared in lower case, without their hyphens and underscores.
ALWAYS_SECRET = re.compile(
    r"x?(accesstoken|apikey|authtoken|clientsecret|password|secret|token)"
    r"|(proxy)?authorization|cookie"
)
ENDS_LIKE_A_SECRET = re.compile(
    r"(key|token|secret|auth|sig|signature|pass|password|credential|code)$"
)
HINTS_AT_A_SECRET = re.compile(
    r"^x?.$|key|token|secret|auth|sig|pass|credential|code|config|session"
    r"|^x?pin|pin$|otp|pwd|login|licen[cs]e|jwt|access|private"
)
# Such as project_key or country_code, although those end as secrets do.
NAMES_A_THING = re.compile(r"(?!.*(api|access|secret|private|auth|pin|pass|licen)).{2,}(key|code)")
NAMES_A_PLACE = re.compile(
    r"(account|tenant|project|org|organi[sz]ation|workspace|team|site|space|database|region)"
    r"(id|ref|slug|name)?$"
)
PLAIN_WORD = re.compile(r"([A-Za-z]?[a-z]{0,14}|[A-Z]{1,15})[0-9]{0,4}|[0-9]{1,12}")
LIKE_A_KEY = re.compile(r"(?=.*[0-9])[^ ,]{12}|[^ ,]{20}")
SCHEME = re.compile(r"(bearer|basic|token) ", re.IGNORECASE)


def secrecy(name: str, value: str) -> Secrecy:
    name = re.sub(r"[_ -]", "", name.lower())
    is_words = _is_words(value)
    if ALWAYS_SECRET.fullmatch(name) or SCHEME.match(value):
        return Secrecy.CERTAIN
    if is_words and NAMES_A_THING.fullmatch(name):
        return Secrecy.SETTING
    if ENDS_LIKE_A_SECRET.search(name) and LIKE_A_KEY.match(value):
        return Secrecy.CERTAIN
    if HINTS_AT_A_SECRET.search(name) or not (is_words or NAMES_A_PLACE.search(name)):
        return Secrecy.POSSIBLE
    return Secrecy.SETTING


def looks_random(value: str) -> bool:
    """For a value without a name, such as a part of a URL's path."""
    return len(value) >= 16 and not _is_words(value)


def _is_words(value: str) -> bool:
    return all(map(PLAIN_WORD.fullmatch, re.split(r"[-_.,/:;=+ ]", value)))
