import sys
from importlib import import_module

from django.apps import AppConfig
from django.contrib.admin import apps as admin_apps

# DRF imports these just to see whether they are there, which costs 15 MB.
_hidden = {name: None for name in ("psycopg", "requests") if name not in sys.modules}
sys.modules.update(_hidden)  # type: ignore[arg-type]
import_module("rest_framework.compat")
for _name in _hidden:
    del sys.modules[_name]


class StudioConfig(AppConfig):
    name = "studio"

    def ready(self) -> None:
        import studio.celery  # noqa: F401  (binds every shared task to our app)


class SiteConfig(admin_apps.AdminConfig):
    default = False
    default_site = "studio.site.Site"
