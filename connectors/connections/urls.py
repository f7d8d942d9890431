from django.urls import path

from connectors.connections import views

urlpatterns = [
    path("", views.connections, name="connections"),
    path("client.json", views.client_metadata),
    path("callback/", views.callback),
    path("callback/<slug:provider>/", views.callback),
    path("connect/<uuid:version_id>/", views.connect, name="connect"),
    path("test/<uuid:draft_id>/", views.connect_for_test, name="connect-for-test"),
    path("<uuid:connection_id>/disconnect/", views.disconnect, name="disconnect"),
]
