"""Finding past requests."""

from contextlib import suppress
from uuid import UUID

from django.db.models import Exists, F, OuterRef, Q
from django.db.models.functions import Left

from approvals.models import Approval, ApprovalQuerySet
from connectors.lib import jsontext, text

MOST_WORDS = 10
READ_LENGTH, SHOWN_LENGTH = 2000, 160  # Of the arguments.


def search(approvals: ApprovalQuerySet, query: str) -> ApprovalQuerySet:
    """Those that have every word somewhere. Any that still wait come first, then the latest."""
    for word in query.split()[:MOST_WORDS]:
        approvals = approvals.filter(_has(word))
    return approvals.order_by(F("decided_at").desc(nulls_first=True))


def _has(word: str) -> Q:
    with suppress(ValueError):
        return Q(pk=UUID(word)) | Q(run_id=word) | _has_text(word)
    return _has_text(word)


def _has_text(word: str) -> Q:
    def named(relation: str) -> Q:
        names = ("username", "first_name", "last_name")
        return _is_in(word, *(f"{relation}__{name}" for name in names))

    allowers = Approval.allowed_by.through.objects.filter(named("person"), approval=OuterRef("pk"))
    as_stored = jsontext.dumps(word)[1:-1]
    return (
        _is_in(word, "connector_name", "tool", "tool_name", "requester__name", "status", "note")
        | named("person")
        | named("decided_by")
        | Q(Exists(allowers))
        | _is_in(as_stored, "arguments_json")
    )


def _is_in(word: str, *fields: str) -> Q:
    return Q(*((f"{field}__icontains", word) for field in fields), _connector=Q.OR)


def rows(approvals: ApprovalQuerySet) -> list[tuple[Approval, str]]:
    """Each with the start of its arguments. They can be megabytes long, so no more is read."""
    listed = approvals.with_people().defer("arguments_json")
    return [
        (each, preview(each.start))
        for each in listed.annotate(start=Left("arguments_json", READ_LENGTH))
    ]


def preview(arguments_json: str) -> str:
    start = arguments_json[:READ_LENGTH]
    with suppress(ValueError):  # If it was cut, it is shown as it is stored.
        start = jsontext.readable(jsontext.loads(start))
    return text.excerpt(start, SHOWN_LENGTH)
