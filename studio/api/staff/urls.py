from django.urls import path

from studio.api.staff import agents, connectors

urlpatterns = [
    path("connectors", connectors.Connectors.as_view()),
    path("connectors/<slug:slug>", connectors.OneConnector.as_view()),
    path("connectors/<slug:slug>/refresh", connectors.Refresh.as_view()),
    path("connectors/<slug:slug>/changes", connectors.Changes.as_view()),
    path("connectors/<slug:slug>/versions", connectors.Versions.as_view()),
    path("connectors/<slug:slug>/versions/<int:number>", connectors.OneVersion.as_view()),
    path("connectors/<slug:slug>/versions/<int:number>/restore", connectors.Restore.as_view()),
    path("agents", agents.Agents.as_view()),
    path("agents/<slug:slug>", agents.OneAgent.as_view()),
    path("agents/<slug:slug>/deployments", agents.Deployments.as_view()),
    path("agents/<slug:slug>/keys", agents.Keys.as_view()),
    path("agents/<slug:slug>/keys/<int:id>/revoke", agents.RevokeKey.as_view()),
    path("plans", agents.Plans.as_view()),
    path("plans/<slug:slug>", agents.OnePlan.as_view()),
]
