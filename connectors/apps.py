from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import actions, revision  # noqa: F401  (actions has signal receivers)

        revision.watch(
            "connectors.Connector",
            "connectors.Version",
            "egress.InternalRange",
            "egress.CertificateAuthority",
        )
