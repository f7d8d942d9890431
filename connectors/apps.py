from django.apps import AppConfig


class ConnectorsConfig(AppConfig):
    name = "connectors"

    def ready(self) -> None:
        from connectors import actions  # noqa: F401  (it has signal receivers)
        from connectors.audit.tracking import track
        from connectors.connections import actions as _  # noqa: F401  (so has this)
        from connectors.lib import config_cache

        network = ("connectors.PolicyRule", "egress.InternalRange", "egress.CertificateAuthority")
        config_cache.watch("connectors.Connector", "connectors.Version", *network)
        track("connectors.Connector", ignore=("current", "created_at"))
        for label in (*network, "connectors.LibraryEntry"):
            track(label)
