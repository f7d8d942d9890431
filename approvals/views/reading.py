"""The inbox, History and a request's own page. Opening one never decides anything."""

from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from approvals import cautions, history
from approvals.models import Approval, ApprovalQuerySet, Status
from approvals.rules import grants
from approvals.views.common import PAGE_SIZE, not_yours, parse_id
from connectors.lib import text
from connectors.lib.people import person_of

# Longer arguments are reviewed on the approval's own page, so that the inbox stays quick.
INLINE_LENGTH = 20_000


@require_safe
@login_required
def inbox(request: HttpRequest) -> HttpResponse:
    user = person_of(request)
    waiting = _in_scope(request).awaiting(user)
    cards = [
        *_cards(waiting)[:PAGE_SIZE],
        *_cards(Approval.objects.awaiting_others(user))[:PAGE_SIZE],
    ]
    context = {"approvals": cautions.add_to(cards), "counts": _counts(request, waiting)}
    return render(request, "approvals/inbox.html", context | _scope(request))


@require_safe
@login_required
def changes(request: HttpRequest) -> HttpResponse:
    """What an open page lacks. New cards go at the end, so nothing moves under the pointer.

    The page says what it has, and a part is sent only if that is out of date. So a note that is
    being typed is left alone.
    """
    user = person_of(request)
    shown, warned = _marks(request, "shown"), _marks(request, "warned")
    on_page = Approval.objects.readable_by(user).filter(pk__in=shown | warned)
    found = cautions.add_to(on_page.with_people().defer("arguments_json").order_by("expires_at"))
    awaited = {a.pk for a in found if a.state == Status.WAITING and user not in a.allowers}

    def has_moved_on(approval: Approval) -> bool:
        mark = "" if approval.pk in awaited else "allowed"
        return approval.state != Status.WAITING or shown[approval.pk] != mark

    context: dict[str, Any] = {
        "moved_on": [a for a in found if a.pk in shown and has_moved_on(a)],
        "warned_anew": [a for a in found if a.notices_mark != warned.get(a.pk, "")],
        "removed": (shown | warned).keys() - {a.pk for a in found},  # No longer theirs.
    }
    if "only_shown" not in request.GET:
        waiting = _in_scope(request).awaiting(user)
        new = waiting.exclude(pk__in=shown)
        context["arrived"] = cautions.add_to(_cards(new)[: max(0, PAGE_SIZE - len(awaited))])
        if (counts := _counts(request, waiting))["mark"] != request.GET.get("counted"):
            context |= {"counts": counts} | _scope(request)
    return render(request, "approvals/changes.html", context)


@require_safe
@login_required
def past(request: HttpRequest) -> HttpResponse:
    user, query = person_of(request), text.typed(request.GET, "q")[:200]
    mine = _in_scope(request)
    if not _scope(request)["everyone"]:
        mine |= Approval.objects.answered_by(user)
    found = history.search(mine.no_longer_awaiting(user), query)
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"page": page, "rows": history.rows(page.object_list), "query": query}  # type: ignore[arg-type]
    return render(request, "approvals/history.html", context | _scope(request))


@require_safe
@login_required
def detail(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    user, asked_for = person_of(request), Approval.objects.filter(pk=approval_id)
    if (approval := asked_for.readable_by(user).with_people().first()) is None:
        return not_yours(request)
    cautions.add_to([approval])
    context = {
        "approval": approval,
        "arguments": approval.arguments_json,
        "read_only": not asked_for.open_to(user).exists(),
    }
    return render(request, "approvals/detail.html", context)


def _marks(request: HttpRequest, name: str) -> dict[UUID, str]:
    """Each value is an approval's id, and may go on with a colon and a mark."""
    parts = (each.partition(":") for each in request.GET.getlist(name))
    return {parse_id(pk): mark for pk, _, mark in parts}


def _scope(request: HttpRequest) -> dict[str, Any]:
    may = request.user.has_perm("approvals.decide_for_others")
    return {"may_see_everyone": may, "everyone": may and "everyone" in request.GET}


def _in_scope(request: HttpRequest) -> ApprovalQuerySet:
    if _scope(request)["everyone"]:
        return Approval.objects.all()
    return Approval.objects.addressed_to(person_of(request))


def _counts(request: HttpRequest, waiting: ApprovalQuerySet) -> dict[str, Any]:
    user, scope = person_of(request), _scope(request)
    counts = {
        "waiting": waiting.count(),
        "everyones": Approval.objects.awaiting(user).count() if scope["may_see_everyone"] else 0,
        "grants": grants.open_to(user).count(),
    }
    return counts | {"mark": "-".join(map(str, counts.values()))}


def _cards(approvals: ApprovalQuerySet) -> ApprovalQuerySet:
    fits = LessThanOrEqual(Length("arguments_json"), INLINE_LENGTH)
    inline = Case(When(fits, F("arguments_json")), default=Value(""), output_field=TextField())
    return (
        approvals.with_people()
        .defer("arguments_json")
        .annotate(inline_arguments=inline)
        .order_by("expires_at")
    )
