from django.urls import path

from approvals.views import deciding, granted, reading

urlpatterns = [
    path("", reading.inbox, name="inbox"),
    path("changes/", reading.changes, name="inbox-changes"),
    path("history/", reading.past, name="history"),
    path("decide/", deciding.decide_several, name="decide-several"),
    path("grants/", granted.list_grants, name="grants"),
    path("grants/<uuid:grant_id>/revoke/", granted.revoke_grant, name="revoke-grant"),
    path("<uuid:approval_id>/", reading.detail, name="approval"),
    path("<uuid:approval_id>/decide/", deciding.decide, name="decide"),
    path("<uuid:approval_id>/take-back/", deciding.take_back, name="take-back"),
]
