from django.urls import path

from studio.runs import views

urlpatterns = [
    path("", views.mine, name="runs"),
    path("<uuid:run_id>/", views.page, name="run"),
    path("calls/<uuid:call_id>/explain/", views.explain, name="explain"),
    path("calls/<uuid:call_id>/images/<int:number>/", views.image, name="image"),
]
