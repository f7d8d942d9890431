"""Allowing, denying and taking an Allow back. Only a signed-in POST does any of them."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from approvals import actions
from approvals.forms import DecisionForm
from approvals.models import Approval
from approvals.views.common import not_yours, parse_id
from connectors.lib.people import person_of

MOST_CHOSEN = 100


class Outcome(NamedTuple):
    approval: Approval
    too_late: bool = False
    objection: str = ""
    note: str = ""  # Goes back in its box after an objection.


@require_POST
@login_required
def decide(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    if not (form := DecisionForm(request.POST)).is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    return _answer(request, _attempt(request, actions.decide, approval_id, **form.choices()))


@require_POST
@login_required
def take_back(request: HttpRequest, approval_id: UUID) -> HttpResponse:
    return _answer(request, _attempt(request, actions.take_back, approval_id))


@require_POST
@login_required
def decide_several(request: HttpRequest) -> HttpResponse:
    """Each is decided by itself, so one that is too late does not stop the others."""
    chosen = sorted(set(map(parse_id, request.POST.getlist("chosen"))))
    forms = {pk: DecisionForm.among_several(request.POST, pk) for pk in chosen}
    if len(chosen) > MOST_CHOSEN or not all(form.is_valid() for form in forms.values()):
        return HttpResponseBadRequest()
    tried = (_attempt(request, actions.decide, pk, **form.choices()) for pk, form in forms.items())
    outcomes = [outcome for outcome in tried if outcome]
    if "HX-Request" not in request.headers:
        return _leave(request, outcomes, "inbox")
    return render(request, "approvals/decided.html", {"outcomes": outcomes})


def _attempt(
    request: HttpRequest, action: Callable[..., Approval], approval_id: UUID, **choices: Any
) -> Outcome | None:
    try:
        return Outcome(action(approval_id, by=person_of(request), **choices))
    except actions.TooLate as late:
        return Outcome(late.approval, too_late=True)
    except actions.NotAllowed as objection:
        approval = Approval.objects.get(pk=approval_id)
        return Outcome(approval, objection=str(objection), note=choices["note"])
    except Approval.DoesNotExist:
        return None


def _answer(request: HttpRequest, outcome: Outcome | None) -> HttpResponse:
    if outcome is None:
        return not_yours(request)
    if "HX-Request" not in request.headers:
        return _leave(request, [outcome], outcome.approval)
    return render(request, "approvals/foot.html", outcome._asdict())


def _leave(request: HttpRequest, outcomes: list[Outcome], to: Approval | str) -> HttpResponse:
    """Without htmx, what went wrong is said at the top of the next page."""
    for approval, too_late, objection, _ in outcomes:
        if too_late:
            messages.error(request, f"{approval}: Your decision came too late and changed nothing.")
        elif objection:
            messages.error(request, f"{approval}: {objection}")
    return redirect(to)
