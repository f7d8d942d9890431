from django.urls import path

from approvals import views

urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("changes/", views.changes, name="inbox-changes"),
    path("history/", views.history, name="history"),
    path("decide/", views.decide_several, name="decide-several"),
    path("grants/", views.list_grants, name="grants"),
    path("grants/<uuid:grant_id>/revoke/", views.revoke_grant, name="revoke-grant"),
    path("<uuid:approval_id>/", views.detail, name="approval"),
    path("<uuid:approval_id>/decide/", views.decide, name="decide"),
]
