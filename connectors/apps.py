from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import actions, revision  # noqa: F401  (actions has signal receivers)
        from connectors.connections import actions as _  # noqa: F401  (so has this)

        revision.watch(
            "connectors.Connector",
            "connectors.Version",
            "connectors.PolicyRule",
            "egress.InternalRange",
            "egress.CertificateAuthority",
        )
