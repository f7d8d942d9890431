"""The addresses that programs use. `studio.api.handler` serves them, and Django the pages."""

from django.urls import include, path

from studio.api import errors
from studio.manual import server as manual
from studio.mcp.endpoint import endpoint

urlpatterns = [
    path("mcp", endpoint),
    path("docs/mcp", manual.endpoint),
    path("api/v1/", include("studio.api.urls")),
]
handler404 = errors.not_found
handler500 = errors.server_error
