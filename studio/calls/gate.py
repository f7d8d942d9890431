"""The one gate. Every call passes it when it is made, and again just before it is sent."""

import hashlib
from difflib import get_close_matches
from typing import Any
from uuid import UUID

from approvals import actions as approvals
from approvals.models import Approval, Effect
from approvals.rules import Verdict
from connectors import catalog, failures, kinds
from connectors.connections import actions as connections
from connectors.lib import jsontext, sql, text
from connectors.lib.config_cache import Snapshot
from connectors.tools import Tool
from studio.accounts.models import Person
from studio.agents.callers import Caller
from studio.agents.toolset import AgentTool, Toolset
from studio.calls import builtins, conversations, listing, rates, ruling
from studio.calls.builtins import search
from studio.calls.models import Call, ClientSession, Run, Status
from studio.calls.results import files
from studio.refusal import Refusal

KEPT_WHEN_REFUSED = 8000


def judge(
    caller: Caller,
    name: str,
    arguments: dict[str, Any],
    *,
    run: Run | None = None,
    session: ClientSession | None = None,
    idempotency_key: str = "",
) -> Call:
    """An unsaved call that is queued, waiting or refused. `admission` saves it."""
    key, (name, arguments) = caller.key, search.unwrap(name, arguments)
    call = sql.new(
        Call,
        key_id=key.pk,
        person_id=run.person_id if run else key.person_id,
        run_id=run.pk if run else None,
        name=text.excerpt(name, 200),
        tool=text.excerpt(name, 200),
        arguments_json=jsontext.dumps(arguments),
        conversation_id=(
            run.conversation_id or run.pk if run else conversations.id_for(key.pk, session)
        ),
        status=Status.QUEUED,
        calls_back=bool(key.agent.callback_url) and not key.for_playground,
    )
    call.agent, call.client_session = key.agent, session
    call.likeness = digest(key.agent_id, call.person_id, name, arguments)[:32]
    if idempotency_key:
        call.idempotency = digest(key.agent_id, key.person_id, idempotency_key)
        if call.person_id != key.person_id:  # The key has named a person.
            call.idempotency = digest(call.idempotency, call.person_id)
        call.fingerprint = digest(name, arguments, call.run_id)
    try:
        rates.check_early(call)
        toolset = caller.toolset
        if builtin := builtins.TOOLS.get(name):
            call.connector_name, call.repeatable = builtins.SERVER_NAME, True
            _check_arguments(builtin, call)
            return call
        agent_tool = _find(toolset, name)
        version = agent_tool.pinned.version
        call.version_id = version.pk
        call.connector_name, call.tool = agent_tool.pinned.connector.name, agent_tool.tool.name
        _check_switches(agent_tool)
        _check_person(caller.snapshot, call)
        call.uses_own_account = bool(connection_for(caller.snapshot, call, agent_tool))
        _check_arguments(agent_tool.tool, call)
        verdict = _check_rules(caller, call, agent_tool)
    except Refusal as refusal:
        refuse(call, refusal)
        return call
    if verdict.effect == Effect.ASK:
        call.status, call.approval = Status.WAITING, _approval_for(call, agent_tool, verdict)
    call.is_write = not agent_tool.tool.read_only
    call.repeatable = agent_tool.tool.read_only and call.status != Status.WAITING
    call.detached = kinds.of(version).is_detached(version)
    return call


def judge_again(caller: Caller, call: Call) -> tuple[AgentTool, Verdict | None]:
    """The tool as it binds now, in the version that the call was made with. Raises a Refusal.

    There is no verdict if nothing has changed that could alter the first one.
    """
    snapshot, toolset = caller.snapshot, caller.toolset
    pinned = call.version_id and snapshot.get(catalog.pinned, call.version_id)
    deployed = toolset.tools.get(call.name)
    if not pinned or not deployed or deployed.pinned.connector != pinned.connector:
        raise Refusal("tool_disabled", "The agent no longer has this tool. Its owner can add it.")
    agent_tool = AgentTool(call.name, pinned, pinned.tools[call.tool], deployed.given)
    _check_switches(agent_tool)
    _check_person(snapshot, call)
    if call.uses_own_account != bool(pinned.personal_binding):
        raise Refusal(
            "signin_changed", "The connector now uses another account. Make the call again."
        )
    connection_for(snapshot, call, agent_tool)
    is_settled = call.judged_under == snapshot.stamp
    return agent_tool, None if is_settled else _check_rules(caller, call, agent_tool)


def further_approval(call: Call, agent_tool: AgentTool, verdict: Verdict | None) -> Approval | None:
    """An unsaved approval, if the call now needs one that it does not have."""
    if verdict is None or verdict.effect != Effect.ASK:
        return None
    given, served = call.approval, agent_tool.pinned.served(call.tool)
    if given and given.tool_digest == served and approvals.satisfies(given, verdict):
        return None
    return _approval_for(call, agent_tool, verdict)


def _check_rules(caller: Caller, call: Call, agent_tool: AgentTool) -> Verdict:
    verdict = ruling.judge(caller.snapshot, caller.key.agent, call, agent_tool)
    if verdict.effect == Effect.DENY:
        raise Refusal("denied_by_rule", verdict.why)
    return verdict


def _approval_for(call: Call, agent_tool: AgentTool, verdict: Verdict) -> Approval:
    return approvals.ask(
        verdict,
        tool_name=call.name,
        version_id=call.version_id,
        run_id=call.run_id,
        tool_changed=agent_tool.changed,
        tool_digest=agent_tool.pinned.served(call.tool),
        requester_id=call.agent_id,
        person_id=call.person_id,
        connector_name=call.connector_name,
        tool=call.tool,
        tool_description=text.excerpt(agent_tool.tool.description),
        can_change_data=agent_tool.tool.can_change_data or agent_tool.changed,
        arguments_json=call.arguments_json,
    )


def refuse(call: Call, refusal: Refusal) -> None:
    """End a call that has not been saved yet."""
    call.approval, call.is_write = None, False
    call.arguments_json = excerpt_of(call.arguments_json)
    call.take(call.ending(Status.REFUSED, refusal.code, refusal.message))


def excerpt_of(arguments_json: str) -> str:
    """What is kept of a refused call's arguments. It is still a JSON object."""
    if (length := len(arguments_json)) <= KEPT_WHEN_REFUSED:
        return arguments_json
    said = f"The call was refused, so only the start of its {length:,} characters was kept."
    return jsontext.dumps({files.NOTICE: said, "start": arguments_json[: KEPT_WHEN_REFUSED // 4]})


def _find(toolset: Toolset, name: str) -> AgentTool:
    if agent_tool := toolset.tools.get(name):
        return agent_tool
    name = text.excerpt(name, 100)
    slug = name.partition("__")[0]
    if any(not pinned.tools and pinned.connector.slug == slug for pinned in toolset.connectors):
        why = next(each for each in listing.unavailable(toolset) if each["connector"] == slug)
        is_for_people = why["code"] in ("needs_credential", "not_connected")
        raise Refusal(why["code"] if is_for_people else "unknown_tool", why["message"])
    siblings = [
        e.name for e in toolset.usable() if e.pinned.connector.slug == slug or e.tool.name == name
    ]
    close = get_close_matches(name, siblings, n=1, cutoff=0.5)
    hint = f"Did you mean {close[0]}?" if close else "List or search the tools to see their names."
    raise Refusal("unknown_tool", f"This agent has no tool named {name}. {hint}")


def connection_for(snapshot: Snapshot, call: Call, agent_tool: AgentTool) -> UUID | None:
    """The account of the person that the call is for, and never the approver's."""
    if (binding := agent_tool.pinned.personal_binding) is None:
        return None
    if call.person_id and (found := snapshot.get(connections.find, binding, call.person_id)):
        return found
    raise Refusal("not_connected", failures.not_connected(for_nobody=not call.person_id).message)


def _check_switches(agent_tool: AgentTool) -> None:
    if agent_tool.pinned.blocked:
        raise Refusal(
            "blocked_by_policy", failures.blocked_by_policy(agent_tool.pinned.blocked).message
        )
    if agent_tool.tool.gone:
        raise Refusal("tool_gone", "The server no longer offers this tool.")
    if not agent_tool.pinned.connector.enabled:
        raise Refusal(
            "tool_disabled", "This connector is switched off. Its owner can switch it on."
        )
    if not agent_tool.usable:
        raise Refusal(
            "tool_disabled",
            "This tool was switched off. Call it again once its owner has switched it on "
            "and deployed the agent.",
        )


def _check_arguments(tool: Tool, call: Call) -> None:
    if objection := tool.schema.objection(call.arguments_json):
        raise Refusal("invalid_arguments", f"The arguments do not fit the schema: {objection}")


def _check_person(snapshot: Snapshot, call: Call) -> None:
    if call.person_id and not snapshot.get(_is_active, call.person_id):
        raise Refusal("person_inactive", "The person that this run is for is deactivated.")


def _is_active(_: Snapshot, person_id: int) -> bool:
    return Person.objects.filter(pk=person_id, is_active=True).exists()


def digest(*values: Any) -> str:
    return hashlib.sha256(jsontext.canonical(values).encode()).hexdigest()
