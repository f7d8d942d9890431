"""Who changed, decided or revealed what. An entry shares the transaction of what it records."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models import Model, QuerySet
from django.dispatch import Signal

from connectors.audit.models import Entry, Via
from connectors.lib import text
from connectors.lib.people import Person

MAX_DETAILS = 20_000
QUERY = re.compile(r"\?[^\s?=]{1,100}=\S+")  # A URL's can hold a key.
# The name is worked out only when it is needed, because most requests record nothing.
actor: ContextVar[tuple[Via, Callable[[], str]]] = ContextVar("actor", default=(Via.STUDIO, str))
# Sent with `entries` and `viewer`. This app does not know what a call is, so it asks for links.
find_calls = Signal()


@contextmanager
def acting(via: Via, who: Callable[[], str]) -> Iterator[None]:
    token = actor.set((via, who))
    try:
        yield
    finally:
        actor.reset(token)


def record(
    action: str, subject: Model | str, details: Iterable[str] = (), *, by: Person | None = None
) -> None:
    """`details` are lines of text, and must hold no secret."""
    via, who = actor.get()
    kind, subject_id = "organisation", ""
    if isinstance(subject, Model):
        kind, subject_id = str(subject._meta.verbose_name), str(subject.pk)
    Entry.objects.create(
        who=by.get_username() if by else who(),
        via=via,
        action=action,
        kind=kind,
        subject=text.excerpt(str(subject), 300),
        subject_id=subject_id,
        details=QUERY.sub("?…", text.excerpt("\n".join(details), MAX_DETAILS)),
    )


def about(subject: Model) -> QuerySet[Entry]:
    return Entry.objects.filter(kind=subject._meta.verbose_name, subject_id=str(subject.pk))
