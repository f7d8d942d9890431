from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "studio.agents"

    def ready(self) -> None:
        from connectors import revision
        from connectors.audit.tracking import track
        from studio.agents import actions  # noqa: F401  (has signal receivers)

        revision.watch("agents.Agent", "agents.Key", "agents.Plan")
        track("agents.Agent", ignore=("id", "deployment"), secret=("callback_url",))
        track("agents.Key", ignore=("digest", "created_at"))
        track("agents.Plan")
