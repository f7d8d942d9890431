"""Listing, comparing and restoring a connector's versions."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from connectors import actions, compare, restoring
from connectors.admin.base import ConnectorView
from connectors.importing import library
from connectors.lib.people import person_of
from connectors.models import Connector, Version


class Versions(ConnectorView):
    def get(self, request: HttpRequest) -> HttpResponse:
        assert self.connector
        newest = self.connector.latest.number
        old = self._version(request.GET.get("old", str(max(1, newest - 1))))
        new = self._version(request.GET.get("new", str(newest)))
        versions = list(self.connector.versions.select_related("saved_by").defer("tools_json"))
        users = self._users()
        return self.render(
            "versions",
            title=f"Versions of {self.connector}",
            versions=[(version, users.get(version.pk, [])) for version in versions],
            old=old,
            new=new,
            changes=compare.versions(old, new, with_secrets=self.may_change),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        if "publish" in request.POST:
            return self._publish(self._version(request.POST.get("publish", "")))
        old = self._version(request.POST.get("restore", ""))
        try:
            if saved := restoring.restore(old, by=person_of(request)):
                messages.success(request, f"Restored {old} as {saved}.{self._who_lacks_it()}")
            else:
                messages.info(request, f"The newest version is already the same as {old}.")
        except ValidationError as error:
            messages.error(request, " ".join(error.messages))
        return redirect(request.path)

    def _who_lacks_it(self) -> str:
        names = sorted(str(agent) for agents in self._users().values() for agent in agents)
        return f" To use that version, deploy {', '.join(names)} again." if names else ""

    def _users(self) -> dict[UUID, list[Any]]:
        assert self.connector
        return actions.users_of(Connector.objects.filter(pk=self.connector.pk))

    def _publish(self, version: Version) -> HttpResponse:
        if not self.request.user.has_perm("connectors.add_libraryentry"):
            raise PermissionDenied
        try:
            entry = library.publish(version, by=person_of(self.request))
        except ValidationError as error:
            messages.error(self.request, " ".join(error.messages))
            return redirect(self.request.path)
        messages.success(self.request, f"Published {entry}. It includes the URL, and no secret.")
        return redirect("admin:connectors_libraryentry_changelist")

    def _version(self, number: str) -> Version:
        if not number.isdecimal():
            raise Http404
        return get_object_or_404(Version, connector=self.connector, number=number)
