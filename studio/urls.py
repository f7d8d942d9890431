from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from studio import health
from studio.calls.results import downloads

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="inbox")),
    path("", include("studio.accounts.urls")),
    path("", include("studio.oauth.urls")),
    path("inbox/", include("approvals.urls")),
    path("connections/", include("connectors.connections.urls")),
    path("runs/", include("studio.runs.urls")),
    path("playground/", include("studio.playground.urls")),
    path("files/<uuid:call_id>/", downloads.for_person, name="file"),
    path("admin/login/", RedirectView.as_view(pattern_name="login", query_string=True)),
    path("admin/password_change/", RedirectView.as_view(pattern_name="password")),
    path("admin/", admin.site.urls),
    path("healthz", health.alive),
    path("readyz", health.ready),
]
