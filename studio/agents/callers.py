"""Who is calling."""

import re
from dataclasses import dataclass, replace

from django.utils.functional import cached_property

from connectors.lib import config_cache
from connectors.lib.config_cache import Snapshot
from studio.agents import plans, toolset
from studio.agents.models import Agent, Key
from studio.agents.toolset import Toolset
from studio.refusal import Refusal

ACCESS_TOKEN = re.compile(Key.TOKEN_PREFIX + r"([0-9]{1,18})\.")
_keys = Key.objects.select_related("agent__deployment", "agent__plan", "person")


@dataclass(frozen=True)
class Caller:
    """A key in good standing, and the configuration as it was when its request arrived."""

    key: Key
    snapshot: Snapshot

    @cached_property
    def toolset(self) -> Toolset:
        """Raises a Refusal if the agent is not deployed, or is over its plan's limit."""
        agent = self.key.agent
        if not self.key.for_playground:
            if agent.deployment is None:
                raise Refusal(
                    "not_deployed", "This agent is not deployed yet. Staff can deploy it."
                )
            if agent.deployment.paused:
                raise plans.paused()
        return self.snapshot.get(_toolset, agent, self.key.for_playground)


def _toolset(snapshot: Snapshot, agent: Agent, undeployed: bool) -> Toolset:
    pins = (
        toolset.newest_pins(agent.pk) if undeployed else toolset.deployed_pins(agent.deployment_id)
    )
    found = toolset.of(snapshot, pins)
    try:
        plans.enforce(agent.plan, found)
    except Refusal:
        if undeployed:
            raise
        raise plans.paused() from None
    return replace(found, by_search=agent.search_tools)


def identify(secret: str, snapshot: Snapshot | None = None) -> Caller:
    snapshot = snapshot or config_cache.current()
    if token := ACCESS_TOKEN.match(secret):
        key = snapshot.get(_key_by_id, int(token[1]))
        if not (key and key.has_issued(secret)):
            raise Refusal("invalid_token", "This token is unknown or has expired.")
    else:
        key = snapshot.get(_key_by_digest, Key.digest_of(secret))
    if key is None:
        raise Refusal("invalid_key", "This is not a key of any agent.")
    return recall(snapshot, key.pk)


def recall(snapshot: Snapshot, key_id: int) -> Caller:
    return snapshot.get(_in_good_standing, key_id)


def _in_good_standing(snapshot: Snapshot, key_id: int) -> Caller:
    if (key := snapshot.get(_key_by_id, key_id)) is None:  # Deleted with its agent a moment ago.
        raise Refusal("invalid_key", "This is not a key of any agent.")
    if key.revoked_at:
        raise Refusal("key_revoked", "This key was revoked. Staff can make a new one.")
    if not key.agent.enabled:
        raise Refusal("agent_disabled", "This agent is switched off. Staff can switch it on.")
    if key.person and not key.person.is_active:
        raise Refusal("person_inactive", "The person that this key was made for is deactivated.")
    if key.by_sign_in and not snapshot.get(_may_use, key.agent_id, key.person_id):
        raise Refusal("key_revoked", "The person who signed in may no longer use this agent.")
    return Caller(key, snapshot)


def _may_use(_: Snapshot, agent_id: int, person_id: int) -> bool:
    return Agent.objects.usable_by(person_id).filter(pk=agent_id).exists()


def _key_by_digest(_: Snapshot, digest: str) -> Key | None:
    return _keys.filter(digest=digest).first()


def _key_by_id(_: Snapshot, key_id: int) -> Key | None:
    return _keys.filter(pk=key_id).first()
