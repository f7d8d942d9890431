from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from approvals import notifications, rules  # noqa: F401  (they have signal receivers)
        from connectors.audit.tracking import track
        from connectors.lib import config_cache

        config_cache.watch("approvals.Rule")
        track("approvals.Rule")
        track("approvals.Channel", ignore=("last_error", "for_everyone"))
