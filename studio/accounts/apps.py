from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "studio.accounts"
    verbose_name = "People"

    def ready(self) -> None:
        from connectors import revision

        revision.watch("accounts.Person")
