from django.apps import AppConfig


class AgentsConfig(AppConfig):
    name = "studio.agents"

    def ready(self) -> None:
        from connectors.audit.tracking import track
        from connectors.lib import config_cache
        from studio.agents import actions  # noqa: F401  (has signal receivers)

        config_cache.watch("agents.Agent", "agents.Key", "agents.Plan")
        track("agents.Agent", ignore=("id", "deployment"), secret=("callback_url",))
        track("agents.Key", ignore=("digest", "created_at"))
        track("agents.Plan")
