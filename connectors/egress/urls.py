"""The rules for a URL that staff supply."""

from fnmatch import fnmatchcase

from django.conf import settings
from django.core.exceptions import ValidationError
from yarl import URL

from connectors import failures
from connectors.lib.secrecy import Secrecy, looks_random, secrecy

MANUAL_PATH = "/docs/mcp"


def validate_url(text: str) -> None:
    try:
        url = URL(text)
    except ValueError:
        raise ValidationError("This is not a valid URL. Check the host and the port.") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValidationError("Enter a full address that starts with https:// or http://.")
    if not text.isprintable() or " " in text:
        raise ValidationError("The URL has a space or an invisible character in it.")
    keys = [name for name, value in url.query.items() if secrecy(name, value) == Secrecy.CERTAIN]
    if url.user is not None or url.password is not None or keys:
        where = f"in {keys[0]}" if keys else "before the @"
        raise ValidationError(
            f"The URL holds a credential, {where}. Remove it, and enter it under Sign-in "
            "(signin, in a file), where it is stored encrypted."
        )


def random_parts(text: str) -> list[str]:
    """Without a sign-in, such a part of the path or the query is what lets Studio in."""
    url = URL(text)
    suspect = [value for name, value in url.query.items() if secrecy(name, value) > Secrecy.SETTING]
    return list(filter(looks_random, [*url.parts, *suspect]))


def validate_private_url(text: str) -> None:
    """For a URL that is itself kept as a secret, and so may have a key in it."""
    validate_url(text.partition("?")[0])
    if not text.isprintable() or " " in text or not is_private_enough(text):
        raise ValidationError("Enter an https address, without spaces.")


def origin(text: str) -> tuple[str, str | None, int | None]:
    url = URL(text)
    return url.scheme, url.raw_host, url.port


def is_exempt(text: str) -> bool:
    url = URL(text)
    return f"{url.host_subcomponent}:{url.port}" in settings.STUDIO_DEV_UPSTREAMS


def is_private_enough(text: str) -> bool:
    """For tokens and signatures, which only ever travel over https."""
    return URL(text).scheme == "https" or is_exempt(text)


def require_https(text: str) -> None:
    """Raises a `Failure` for an address that signing in may not use."""
    if not is_private_enough(text):
        host = str(URL(text).raw_host)
        raise failures.address_refused(host, "plain http", "signing in needs https")


def is_manual(text: str) -> bool:
    return text.removesuffix("/") == settings.STUDIO_URL + MANUAL_PATH


def host_matches(pattern: str, url: str) -> bool:
    spellings = (str(host).lower().rstrip(".") for host in (URL(url).host, URL(url).raw_host))
    return any(fnmatchcase(host, pattern.lower().rstrip(".") or "*") for host in spellings)
