from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "studio.calls"
    verbose_name = "Activity"

    def ready(self) -> None:
        from studio.calls import actions  # noqa: F401  (it has signal receivers)
        from studio.calls.repeats import twins  # noqa: F401  (so has this)
