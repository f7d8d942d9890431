"""Trying an agent's undeployed set-up, as oneself and through the same gate as its keys."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.contrib.admin.views.decorators import staff_member_required
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import trigger_client_event

from connectors.guides import language_model
from connectors.lib import text
from connectors.lib.people import person_of
from connectors.tools import Tool
from studio.agents.models import Agent
from studio.calls import listing
from studio.calls.models import Run
from studio.playground import chat, schema_form
from studio.playground.models import Turn
from studio.refusal import Refusal
from studio.runs import steps

LABEL = "Playground"
MAX_MESSAGE_LENGTH = 20_000


def for_editors(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    permitted = permission_required("agents.change_agent", raise_exception=True)
    return staff_member_required(permitted(view), login_url="login")


def in_own_chat(view: Callable[[HttpRequest, Run], HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def wrapped(request: HttpRequest, run_id: UUID) -> HttpResponse:
        run = get_object_or_404(Run, pk=run_id, person=request.user.pk, is_chat=True)
        try:
            return view(request, run)
        except Refusal as refusal:
            return render(request, "connections/problem.html", {"message": refusal.message})

    return for_editors(wrapped)


@for_editors
def start(request: HttpRequest, agent_id: int) -> HttpResponse:
    """Go on with the last chat. A POST starts a new one."""
    mine = {"agent": get_object_or_404(Agent, pk=agent_id), "person": request.user, "is_chat": True}
    last = None if request.method == "POST" else Run.objects.filter(**mine).order_by("-pk").first()
    return redirect("chat", (last or Run.objects.create(label=LABEL, **mine)).pk)


@in_own_chat
def page(request: HttpRequest, run: Run) -> HttpResponse:
    context = _changes(request, run)
    try:
        toolset = chat.caller_of(run).toolset
        context |= {
            "tools": list(listing.usable(toolset)),
            "unavailable": listing.unavailable(toolset),
        }
    except Refusal as refusal:
        context["refusal"] = refusal.message
    return render(request, "playground/playground.html", context)


@require_POST
@in_own_chat
def changes(request: HttpRequest, run: Run) -> HttpResponse:
    for turn in run.turns.filter(state=Turn.State.CALLING):
        chat.carry_on(turn)
    return render(request, "playground/changes.html", _changes(request, run))


@require_POST
@in_own_chat
def say(request: HttpRequest, run: Run) -> HttpResponse:
    message = text.typed(request.POST, "text")
    if not language_model.is_set_up() or not 0 < len(message) <= MAX_MESSAGE_LENGTH:
        raise Refusal("invalid_request", f"Write between 1 and {MAX_MESSAGE_LENGTH:,} characters.")
    chat.say(run, message)
    return trigger_client_event(HttpResponse(), "said")


@require_POST
@in_own_chat
def stop(request: HttpRequest, run: Run) -> HttpResponse:
    chat.stop(run)
    return HttpResponse()


@in_own_chat
def tool_form(request: HttpRequest, run: Run) -> HttpResponse:
    if not (name := request.GET.get("tool")):
        return HttpResponse()
    tool = _tool(run, name)
    return render(
        request, "playground/tool_form.html", {"tool": tool, "fields": schema_form.fields(tool)}
    )


@require_POST
@in_own_chat
def call(request: HttpRequest, run: Run) -> HttpResponse:
    name = request.POST.get("tool", "")
    made = chat.call_by_hand(run, name, schema_form.arguments(_tool(run, name), request.POST))
    return trigger_client_event(HttpResponse(), "called", {"id": made.pk})


def _tool(run: Run, name: str) -> Tool:
    if tool := listing.usable(chat.caller_of(run).toolset).get(name):
        return tool
    raise Refusal("unknown_tool", "The agent no longer has this tool. Reload the page.")


def _changes(request: HttpRequest, run: Run) -> dict[str, Any]:
    """The steps that the page lacks, or has in an older state."""
    seen = dict(entry.partition(" ")[::2] for entry in request.POST.getlist("seen"))
    listed = steps.page_of(run, steps.LAST).steps
    changed = steps.in_full(
        [s for s in listed if not s.is_drawn_as(seen.get(str(s.id)))], person_of(request)
    )
    is_busy = any(step.turn and step.turn.state in Turn.OPEN for step in listed)
    return {
        "run": run,
        "has_model": language_model.is_set_up(),
        "added": [step for step in changed if str(step.id) not in seen],
        "replaced": [step for step in changed if str(step.id) in seen],
        "is_busy": is_busy,
        "is_moving": is_busy or any(step.ended is None for step in listed),
        "files": [step.call for step in listed if step.call and step.call.file_size],
    }
