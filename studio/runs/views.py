"""The run page. People see the runs that were made for them; permitted staff see all."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required, permission_required
from django.core.paginator import Paginator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from approvals.models import MAX_NOTE_LENGTH
from connectors.audit import log
from connectors.lib import text
from connectors.lib.people import person_of
from studio.calls.models import UNEXPLAINED, Call, Run
from studio.runs import board, steps


@never_cache
@require_safe
@login_required
def mine(request: HttpRequest) -> HttpResponse:
    runs = Run.objects.filter(person=request.user.pk).select_related("agent").order_by("-pk")
    return render(
        request, "runs/runs.html", {"page": Paginator(runs, 30).get_page(request.GET.get("page"))}
    )


@never_cache
@require_safe
@login_required
def page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Also answers the page's own requests for what has changed."""
    run = get_object_or_404(
        Run.objects.open_to(person_of(request)).select_related("agent", "person"), pk=run_id
    )
    listed, is_update = steps.of(run), "HX-Request" in request.headers
    seen_id, _, seen_stamp = request.GET.get("seen", "").partition(" ")
    wanted = request.GET.get("step") or seen_id
    waiting = [step for step in listed if step.state == "waiting"]
    chosen = next(
        (step for step in listed if str(step.id) == wanted),
        next(iter(waiting or listed[-1:]), None),
    )
    context: dict[str, Any] = {"run": run, "chosen": chosen}

    # Each part is sent only if it has changed, so that a note being typed is left alone.
    if chosen and (str(chosen.id), chosen.stamp) != (seen_id, seen_stamp):
        [context["step"]] = steps.in_full([chosen], person_of(request), whole=True)
    stamp = f"{len(listed)}-{sum(step.ended is not None for step in listed)}-{chosen and chosen.id}"
    if stamp != request.GET.get("board") or any(step.ended is None for step in listed):
        files = [step.call for step in listed if step.call and step.call.file_size]
        context |= board.lay_out(listed) | {"stamp": stamp, "files": files}
    return render(request, "runs/changes.html" if is_update else "runs/run.html", context)


@require_POST
@transaction.atomic
@login_required
@permission_required("calls.explain_call", raise_exception=True)
def explain(request: HttpRequest, call_id: UUID) -> HttpResponse:
    """The call stays `unknown`, because that is what its agent was told."""
    call = get_object_or_404(Call.objects.open_to(person_of(request)), pk=call_id)
    found = text.typed(request.POST, "finding")
    if not 0 < len(found) <= MAX_NOTE_LENGTH:
        messages.error(request, f"Write between 1 and {MAX_NOTE_LENGTH:,} characters.")
    elif Call.objects.filter(UNEXPLAINED, pk=call.pk).update(finding=f"{request.user}: {found}"):
        log.record("explained", call, [found])
    else:
        messages.error(request, "Someone has already recorded what happened.")
    return redirect(call)
