"""The inbox. Only a signed-in POST decides anything."""

from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from approvals import actions, cautions, grants
from approvals.forms import DecisionForm
from approvals.models import Approval, ApprovalQuerySet, Grant
from connectors.lib.people import person_of

PAGE_SIZE = 30
MOST_CHOSEN = 100
# Longer arguments are reviewed on the approval's own page, so that the inbox stays quick.
INLINE_LENGTH = 20_000


@never_cache
@require_safe
@login_required
def inbox(request: HttpRequest) -> HttpResponse:
    waiting = _in_scope(request).awaiting(person_of(request))
    context = {"approvals": cautions.add_to(_cards(waiting)[:PAGE_SIZE]), "count": waiting.count()}
    context["grant_count"] = grants.open_to(person_of(request)).count()
    return render(request, "approvals/inbox.html", context | _scope(request))


@never_cache
@require_safe
@login_required
def changes(request: HttpRequest) -> HttpResponse:
    """What an open inbox lacks. New cards go at the end, so nothing moves under the pointer."""
    warned = dict(each.partition(":")[::2] for each in request.GET.getlist("warned"))
    shown = _ids(request.GET.getlist("shown"))
    mine = Approval.objects.open_to(person_of(request)).filter(pk__in=shown)
    undecided = cautions.add_to(mine.waiting().only("status", "expires_at", "outcome"))
    still = {approval.pk for approval in undecided}
    ended = list(_cards(mine.exclude(pk__in=still)))
    context: dict[str, Any] = {
        "ended": ended,
        "warned_anew": [a for a in undecided if a.warnings_mark != warned.get(str(a.pk), "")],
        "no_longer_warned": _ids(list(warned)) - still,
        "removed": shown - still - {approval.pk for approval in ended},  # No longer theirs.
        "count": None,
    }
    if "only_shown" not in request.GET:
        waiting = _in_scope(request).awaiting(person_of(request))
        room = max(0, PAGE_SIZE - mine.awaiting(person_of(request)).count())
        context |= {
            "arrived": cautions.add_to(_cards(waiting.exclude(pk__in=shown))[:room]),
            "count": waiting.count(),
        }
    return render(request, "approvals/changes.html", context)


@never_cache
@require_safe
@login_required
def history(request: HttpRequest) -> HttpResponse:
    mine = _in_scope(request) | Approval.objects.filter(decided_by=request.user.pk)
    ended = mine.filter(decided_at__isnull=False).order_by("-decided_at")
    rows = ended.select_related("requester", "person", "decided_by").defer("arguments_json")
    page = Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "approvals/history.html", {"page": page} | _scope(request))


@never_cache
@require_safe
@login_required
def detail(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    approval = Approval.objects.open_to(person_of(request)).filter(pk=approval_id).first()
    if approval is None:
        return _not_yours(request)
    cautions.add_to([approval])
    context = {"approval": approval, "arguments": approval.arguments_json}
    return render(request, "approvals/detail.html", context)


@require_POST
@login_required
def decide(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    if not (form := DecisionForm(request.POST)).is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    if (outcome := _decide(request, approval_id, form)) is None:
        return _not_yours(request)
    if "HX-Request" not in request.headers:
        return redirect(outcome.approval)
    return render(request, "approvals/foot.html", outcome._asdict())


@require_POST
@login_required
def decide_several(request: HttpRequest) -> HttpResponse:
    """Each is decided by itself, so one that is too late does not stop the others."""
    chosen = _ids(request.POST.getlist("chosen"))
    if not (form := DecisionForm(request.POST)).is_valid() or len(chosen) > MOST_CHOSEN:
        return HttpResponseBadRequest()
    outcomes = [outcome for pk in sorted(chosen) if (outcome := _decide(request, pk, form))]
    if "HX-Request" not in request.headers:
        return redirect("inbox")
    return render(request, "approvals/decided.html", {"outcomes": outcomes})


class Outcome(NamedTuple):
    approval: Approval
    too_late: bool = False
    objection: str = ""


def _decide(request: HttpRequest, approval_id: UUID, form: DecisionForm) -> Outcome | None:
    try:
        return Outcome(actions.decide(approval_id, by=person_of(request), **form.choices()))
    except actions.TooLate as late:
        return Outcome(late.approval, too_late=True)
    except actions.NotAllowed as objection:
        if "HX-Request" not in request.headers:
            messages.error(request, str(objection))
        return Outcome(Approval.objects.get(pk=approval_id), objection=str(objection))
    except Approval.DoesNotExist:
        return None


@never_cache
@require_safe
@login_required
def list_grants(request: HttpRequest) -> HttpResponse:
    page = Paginator(grants.open_to(person_of(request)), PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    return render(request, "approvals/grants.html", {"page": page})


@require_POST
@login_required
def revoke_grant(request: HttpRequest, grant_id: UUID) -> HttpResponse:
    grants.revoke(
        get_object_or_404(Grant.objects.open_to(person_of(request)), pk=grant_id),
        by=person_of(request),
    )
    messages.success(request, "Revoked. The next call asks again.")
    return redirect("grants")


def _ids(texts: list[str]) -> set[UUID]:
    try:
        return {UUID(text) for text in texts}
    except ValueError:
        raise BadRequest from None


def _not_yours(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/not_yours.html", status=404)


def _scope(request: HttpRequest) -> dict[str, Any]:
    may = request.user.has_perm("approvals.decide_for_others")
    return {"may_see_everyone": may, "everyone": may and "everyone" in request.GET}


def _in_scope(request: HttpRequest) -> ApprovalQuerySet:
    if _scope(request)["everyone"]:
        return Approval.objects.all()
    return Approval.objects.addressed_to(person_of(request))


def _cards(approvals: ApprovalQuerySet) -> ApprovalQuerySet:
    fits = LessThanOrEqual(Length("arguments_json"), INLINE_LENGTH)
    inline = Case(When(fits, F("arguments_json")), default=Value(""), output_field=TextField())
    return (
        approvals.select_related("requester", "person", "decided_by")
        .prefetch_related("allowed_by")
        .defer("arguments_json")
        .annotate(inline_arguments=inline)
        .order_by("expires_at")
    )
