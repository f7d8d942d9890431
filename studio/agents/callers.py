"""Who is calling."""

from dataclasses import dataclass

from connectors import revision
from connectors.revision import Snapshot
from studio.agents import toolset
from studio.agents.models import Key
from studio.agents.toolset import Toolset
from studio.refusal import Refusal


@dataclass(frozen=True)
class Caller:
    """A key in good standing, and the configuration as it was when its request arrived."""

    key: Key
    snapshot: Snapshot

    @property
    def deployment_id(self) -> int:
        if self.key.agent.deployment_id is None:
            raise Refusal("not_deployed", "This agent is not deployed yet. Staff can deploy it.")
        return self.key.agent.deployment_id

    @property
    def toolset(self) -> Toolset:
        return self.snapshot.get(toolset.load, self.deployment_id)


def identify(secret: str) -> Caller:
    snapshot = revision.current()
    key = snapshot.get(_key_by_digest, Key.digest_of(secret))
    if key is None:
        raise Refusal("invalid_key", "This is not a key of any agent.")
    return _in_good_standing(key, snapshot)


def recall(snapshot: Snapshot, key_id: int) -> Caller:
    return _in_good_standing(snapshot.get(_key_by_id, key_id), snapshot)


def _in_good_standing(key: Key, snapshot: Snapshot) -> Caller:
    if key.revoked_at:
        raise Refusal("key_revoked", "This key was revoked. Staff can make a new one.")
    if not key.agent.enabled:
        raise Refusal("agent_disabled", "This agent is switched off. Staff can switch it on.")
    if key.person and not key.person.is_active:
        raise Refusal("person_inactive", "The person that this key was made for is deactivated.")
    return Caller(key, snapshot)


def _key_by_digest(_: Snapshot, digest: str) -> Key | None:
    return Key.objects.select_related("agent", "person").filter(digest=digest).first()


def _key_by_id(_: Snapshot, key_id: int) -> Key:
    return Key.objects.select_related("agent", "person").get(pk=key_id)
