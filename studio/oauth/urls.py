from django.urls import path

from studio.oauth import views

urlpatterns = [
    path(".well-known/oauth-authorization-server", views.authorization_server),
    path(".well-known/oauth-protected-resource", views.resource),
    path(".well-known/oauth-protected-resource/mcp", views.resource),
    path("oauth/consent/", views.consent, name="oauth-consent"),
    path("account/clients/<int:key_id>/disconnect/", views.disconnect, name="disconnect-client"),
]
