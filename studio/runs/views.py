"""The run page. People see the runs that were made for them; permitted staff see all."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required, permission_required
from django.core.paginator import Paginator
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.models import MAX_NOTE_LENGTH
from connectors.audit import log
from connectors.lib import jsontext, text
from connectors.lib.people import person_of
from studio.calls.models import UNEXPLAINED, Call, Run
from studio.runs import board, finding, media, steps


@require_safe
@login_required
def mine(request: HttpRequest) -> HttpResponse:
    form = finding.OwnRunsForm(request.GET, person_of(request))
    runs = Run.objects.filter(person=request.user.pk).select_related("agent").order_by("-pk")
    found = form.narrow(runs) if form.is_valid() else runs.none()
    context = {"form": form, "page": Paginator(found, 30).get_page(request.GET.get("page"))}
    return render(request, "runs/runs.html", context)


@require_safe
@login_required
def page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    """Also answers the page's own requests for what has changed."""
    run = get_object_or_404(
        Run.objects.open_to(person_of(request)).select_related("agent", "person"), pk=run_id
    )
    seen_id, _, seen_stamp = request.GET.get("seen", "").partition(" ")
    wanted = _step_id(request.GET.get("step") or seen_id)
    shown = steps.page_of(run, wanted)
    listed, chosen = shown.steps, _choose(shown.steps, wanted)
    context: dict[str, Any] = {"run": run, "shown": shown, "chosen": chosen}

    # Each part is sent only if it has changed, so that a note being typed is left alone.
    if chosen and not (str(chosen.id) == seen_id and chosen.is_drawn_as(seen_stamp)):
        [context["step"]] = steps.in_full([chosen], person_of(request), whole=True)
    ended = sum(step.ended is not None for step in listed)
    stamp = f"{len(listed)}-{ended}-{shown.next_id}-{chosen and chosen.id}"
    if stamp != request.GET.get("board") or ended < len(listed):
        files = [step.call for step in listed if step.call and step.call.file_size]
        context |= board.lay_out(listed) | {"stamp": stamp, "files": files}
    is_update = "HX-Request" in request.headers
    return render(request, "runs/changes.html" if is_update else "runs/run.html", context)


def _step_id(text: str) -> UUID | None:
    try:
        return UUID(text) if text else None
    except ValueError:
        raise Http404 from None


def _choose(listed: list[steps.Step], wanted: UUID | None) -> steps.Step | None:
    """Never another step in place of the one that was asked for."""
    if wanted is None:
        waiting = [step for step in listed if step.state == "waiting"]
        return next(iter(waiting or listed[-1:]), None)
    for step in listed:
        if step.id == wanted:
            return step
    raise Http404


@require_safe
@login_required
def image(request: HttpRequest, call_id: UUID, number: int) -> HttpResponse:
    call = get_object_or_404(Call.objects.open_to(person_of(request)), pk=call_id)
    found = dict(enumerate(media.of(jsontext.loads(call.result_json or "{}")), 1)).get(number)
    if not (found and found.picture):
        raise Http404
    return HttpResponse(found.picture, found.kind)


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
