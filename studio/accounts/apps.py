from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "studio.accounts"
    verbose_name = "People"

    def ready(self) -> None:
        from connectors.audit.tracking import track
        from connectors.lib import config_cache
        from studio.accounts import actions, second_factor  # noqa: F401  (signal receivers)

        config_cache.watch("accounts.Person", "auth.Group")
        track("accounts.Person", ignore=("last_login", "date_joined"), secret=("password",))
        track("accounts.PersonalToken", ignore=("digest", "created_at"))
        track("auth.Group")
