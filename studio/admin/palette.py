"""The connectors on an agent's page, and the ticks that narrow their tools."""

from typing import Any

from connectors import health, kinds, tools
from connectors.models import Connector


def items(chosen: dict[Any, list[str] | None]) -> list[dict[str, Any]]:
    found = []
    for connector, state in health.of_all(Connector.objects.with_health()):
        enabled, only = connector.latest.enabled_tools, chosen.get(connector.pk)
        names = enabled if only is None else [name for name in enabled if name in only]
        found.append(
            {
                "connector": connector,
                "state": state,
                "kind": kinds.of(connector),
                "is_attached": connector.pk in chosen,
                "count": len(names),
                "offered": len(enabled),
                # So that a narrowing survives a save that is refused, without being opened again.
                "only": None if only is None else " ".join(map(tools.key_of, names)),
            }
        )
    return found


def ticked(connector: Connector, posted: Any, stored: list[str] | None) -> list[str] | None:
    """None is all of its tools, later ones too."""
    if (keys := posted.get(f"only-{connector.pk}")) is None:
        return None
    enabled, keys = connector.latest.enabled_tools, set(keys.split())
    names = {name for name in enabled if tools.key_of(name) in keys}
    # A tool that is off for everyone has no tick, and keeps its place on the list.
    return sorted(names | set(stored or ()) - set(enabled))
