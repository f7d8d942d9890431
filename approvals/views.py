"""The inbox. Only a signed-in POST decides anything."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import Case, F, TextField, Value, When
from django.db.models.functions import Length
from django.db.models.lookups import LessThanOrEqual
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from approvals import actions
from approvals.models import MAX_NOTE_LENGTH, Approval, ApprovalQuerySet

PAGE_SIZE = 30
# Longer arguments are reviewed on the approval's own page, so that the inbox stays quick.
INLINE_LENGTH = 20_000


class DecisionForm(forms.Form):
    decision = forms.ChoiceField(choices=[("allow", "allow"), ("deny", "deny")])
    note = forms.CharField(max_length=MAX_NOTE_LENGTH, required=False)


@never_cache
@require_safe
@login_required
def inbox(request: HttpRequest) -> HttpResponse:
    waiting = _in_scope(request).waiting()
    context = {"approvals": _cards(waiting)[:PAGE_SIZE], "count": waiting.count()}
    return render(request, "approvals/inbox.html", context | _scope(request))


@never_cache
@require_safe
@login_required
def changes(request: HttpRequest) -> HttpResponse:
    """What an open inbox lacks. New cards go at the end, so nothing moves under the pointer."""
    try:
        shown = {UUID(text) for text in request.GET.getlist("shown")}
    except ValueError:
        return HttpResponseBadRequest()
    mine = Approval.objects.open_to(request.user).filter(pk__in=shown)
    still = set(mine.waiting().values_list("pk", flat=True))
    ended = list(_cards(mine.exclude(pk__in=still)))
    context: dict[str, Any] = {
        "ended": ended,
        "removed": shown - still - {approval.pk for approval in ended},  # No longer theirs.
        "count": None,
    }
    if "only_shown" not in request.GET:
        waiting = _in_scope(request).waiting()
        room = max(0, PAGE_SIZE - len(still))
        context |= {
            "arrived": _cards(waiting.exclude(pk__in=shown))[:room],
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
    approval = Approval.objects.open_to(request.user).filter(pk=approval_id).first()
    if approval is None:
        return _not_yours(request)
    context = {"approval": approval, "arguments": approval.arguments_json}
    return render(request, "approvals/detail.html", context)


@require_POST
@login_required
def decide(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    form = DecisionForm(request.POST)
    if not form.is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    allow, note = form.cleaned_data["decision"] == "allow", form.cleaned_data["note"]
    try:
        approval, too_late = (
            actions.decide(approval_id, allow=allow, by=request.user, note=note),
            False,
        )
    except actions.TooLate as late:
        approval, too_late = late.approval, True
    except Approval.DoesNotExist:
        return _not_yours(request)
    if "HX-Request" not in request.headers:
        return redirect(approval)
    return render(request, "approvals/verdict.html", {"approval": approval, "too_late": too_late})


def _not_yours(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/not_yours.html", status=404)


def _scope(request: HttpRequest) -> dict[str, Any]:
    may = request.user.has_perm("approvals.decide_for_others")
    return {"may_see_everyone": may, "everyone": may and "everyone" in request.GET}


def _in_scope(request: HttpRequest) -> ApprovalQuerySet:
    if _scope(request)["everyone"]:
        return Approval.objects.all()
    return Approval.objects.addressed_to(request.user)


def _cards(approvals: ApprovalQuerySet) -> ApprovalQuerySet:
    fits = LessThanOrEqual(Length("arguments_json"), INLINE_LENGTH)
    inline = Case(When(fits, F("arguments_json")), default=Value(""), output_field=TextField())
    return (
        approvals.select_related("requester", "person", "decided_by")
        .defer("arguments_json")
        .annotate(inline_arguments=inline)
        .order_by("expires_at")
    )
