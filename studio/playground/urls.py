from django.urls import path

from studio.playground import views

urlpatterns = [
    path("agent/<int:agent_id>/", views.start, name="playground"),
    path("<uuid:run_id>/", views.page, name="chat"),
    path("<uuid:run_id>/changes/", views.changes, name="chat-changes"),
    path("<uuid:run_id>/say/", views.say, name="chat-say"),
    path("<uuid:run_id>/stop/", views.stop, name="chat-stop"),
    path("<uuid:run_id>/tool/", views.tool_form, name="chat-tool"),
    path("<uuid:run_id>/call/", views.call, name="chat-call"),
]
