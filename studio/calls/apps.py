from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "studio.calls"
    verbose_name = "Activity"

    def ready(self) -> None:
        from studio.calls import actions, twins  # noqa: F401  (they have signal receivers)
