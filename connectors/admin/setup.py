"""The set-up page. It is never reloaded while staff work, so nothing they typed is lost, and
no secret has to be sent back to the browser."""

from copy import copy
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from connectors import actions, compare, health
from connectors.admin import saving, switches
from connectors.admin.base import ConnectorView
from connectors.admin.forms import EndpointForm, SetupForm
from connectors.admin.webhook_form import WebhookForm
from connectors.kinds.webhook import definition
from connectors.lib.people import person_of
from connectors.models import Connector, Findings, Version
from connectors.signin import METHODS
from connectors.signin.base import redirect_uri
from connectors.signin.fields import FieldsMethod


class SetupView(ConnectorView):
    @property
    def current(self) -> Version | None:
        return self.connector.latest if self.connector else None

    def form(self, data: QueryDict | None = None) -> SetupForm:
        return (SetupForm if self.kind.lists_tools else WebhookForm)(self.connector, data)

    def url(self, name: str, *more: Any) -> str:
        args = [self.connector.pk, *more] if self.connector else more
        return reverse(f"admin:connector_{name}", args=args, query=self.request.GET)

    def tools_context(self, findings: Findings | None) -> dict[str, Any]:
        return switches.context(self.current, findings, self.request.POST) | {
            "next_number": self.current.number + 1 if self.current else 1,
            "test_url": self.url("test"),
        }

    def state_context(self) -> dict[str, Any]:
        if self.connector is None:
            return {}
        found = self.connector.discovery
        return {
            "state": health.of(self.connector),
            "is_being_checked": self.connector.enabled and found.retry_at and not found.checked_at,
            "may_delete": self.admin.has_delete_permission(self.request),
        }

    def problems(self, form: EndpointForm, **context: Any) -> HttpResponse:
        response = self.render("problems", form=form, **context)
        response["HX-Reswap"] = "none"  # Each message goes beside its field.
        return response


class Page(SetupView):
    def get(self, request: HttpRequest) -> HttpResponse:
        current, form = self.current, self.form()
        if current and not self.may_change:  # A webhook's URL can be its only key.
            form.initial = {**form.initial, **compare.without_secrets(current).endpoint()}
        methods = [
            (method, options, method.inputs(options) if isinstance(method, FieldsMethod) else [])
            for method in METHODS.values()
            for options in [
                current.signin_options if current and current.signin == method.id else {}
            ]
        ]
        return self.render(
            "mcp" if self.kind.lists_tools else "webhook",
            title=str(
                self.connector
                or f"Add {'an MCP connector' if self.kind.lists_tools else 'a webhook tool'}"
            ),
            form=form,
            parameter_types=definition.TYPES,
            methods=methods,
            role_url=self.url("role"),
            redirect_uri=redirect_uri(),
            missing_secrets=actions.missing_secrets([current])[0] if current else [],
            credential_limit=settings.STUDIO_MAX_CREDENTIALS,
            **self.state_context(),
            **self.tools_context(self.connector.discovery if self.connector else None),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            with transaction.atomic():
                self.connector = self.connector and actions.lock(self.connector)
                form = self.form(request.POST)
                if not form.is_valid():
                    return self.problems(form)
                before = copy(form.connector)
                version = saving.save(form, by=person_of(request))
        except ValidationError as error:
            form.add_error(None, error.messages)
            return self.problems(form, overtaken=isinstance(error, saving.Overtaken) and error)
        messages.success(request, _saved(before, form.connector, version, bool(form.own_keys)))
        page = reverse("admin:connectors_connector_change", args=[form.connector.pk])
        return HttpResponseClientRedirect(page)


def _saved(before: Connector, after: Connector, version: Version | None, own_key: bool) -> str:
    said = []
    if before.current is None:
        said.append(f"Created {after} (v1). Now add it to an agent.")
    elif version:
        said.append(
            f"Saved {version}. If it switches a tool off, turns asking on or replaces a "
            "credential, that holds now. Agents get the rest when they are deployed again."
        )
    elif (before.name, before.description) != (after.name, after.description):
        said.append("Saved the name and description, which need no new version.")
    elif before.tools_reviewed != after.tools_reviewed:
        said.append(f"Marked the tools of {after.current} as reviewed.")
    if own_key:
        said.append("Connections shows whether the server accepts your own key.")
    return " ".join(said) or f"Everything on this page is saved, as {after.current}."


class State(SetupView):
    def get(self, request: HttpRequest) -> HttpResponse:
        context = self.state_context()
        if context["is_being_checked"]:
            return HttpResponse(status=204)  # The page asks again.
        return self.render("state", **context)


class Switch(SetupView):
    def post(self, request: HttpRequest) -> HttpResponse:
        assert self.connector
        actions.switch(self.connector, on=request.POST.get("to") == "on")
        if "HX-Request" in request.headers:
            return self.render("state", **self.state_context())
        return redirect("admin:connectors_connector_change", self.connector.pk)
