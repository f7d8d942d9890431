from django.apps import AppConfig


class EgressConfig(AppConfig):
    name = "connectors.egress"
    verbose_name = "Network"
