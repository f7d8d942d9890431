from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps


class StudioConfig(AppConfig):
    name = "studio"

    def ready(self) -> None:
        import studio.celery  # noqa: F401  (binds every shared task to our app)


class SiteConfig(admin_apps.AdminConfig):
    default = False
    default_site = "studio.site.Site"
