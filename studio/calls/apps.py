from django.apps import AppConfig


class CallsConfig(AppConfig):
    name = "studio.calls"
    verbose_name = "Activity"

    def ready(self) -> None:
        from studio.calls import actions, outlook  # noqa: F401  (they have signal receivers)
        from studio.calls.repeats import twins  # noqa: F401  (so has this)
