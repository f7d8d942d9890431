from django.urls import URLPattern, URLResolver, include, path
from drf_spectacular.renderers import OpenApiJsonRenderer
from drf_spectacular.views import SpectacularAPIView

from studio.api import approvals, calls, files, runs, tools

urlpatterns: list[URLPattern | URLResolver] = [
    path("calls", calls.Calls.as_view()),
    path("calls/<uuid:id>", calls.CallDetail.as_view()),
    path("calls/<uuid:id>/cancel", calls.Cancel.as_view()),
    path("calls/<uuid:id>/file", files.Download.as_view()),
    path("tools", tools.Tools.as_view()),
    path("runs", runs.Runs.as_view()),
    path("runs/<uuid:id>", runs.RunDetail.as_view()),
    path("runs/<uuid:id>/trace", runs.Trace.as_view()),
    path("runs/<uuid:id>/files", files.Files.as_view()),
    path("approvals", approvals.Approvals.as_view()),
    path("approvals/allowed", approvals.AllowedApprovals.as_view()),
    path("approvals/<uuid:id>", approvals.ApprovalDetail.as_view()),
    path("approvals/<uuid:id>/take-back", approvals.TakeBack.as_view()),
    path("approvals/<uuid:id>/allow", approvals.Allow.as_view()),
    path("approvals/<uuid:id>/deny", approvals.Deny.as_view()),
    path("grants", approvals.Grants.as_view()),
    path("grants/<uuid:id>/revoke", approvals.RevokeGrant.as_view()),
    path("staff/", include("studio.api.staff.urls")),
    path("schema", SpectacularAPIView.as_view(renderer_classes=[OpenApiJsonRenderer])),
]
