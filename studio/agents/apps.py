from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "studio.agents"

    def ready(self) -> None:
        from connectors import revision
        from studio.agents import actions  # noqa: F401  (has a signal receiver)

        revision.watch("agents.Agent", "agents.Key", "agents.Plan")
