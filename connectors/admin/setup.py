"""The set-up page. It is never reloaded while staff work, so nothing they typed is lost, and
no secret has to be sent back to the browser."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from connectors import actions, policy
from connectors.admin import switches
from connectors.admin.base import ConnectorView
from connectors.admin.forms import EndpointForm, SetupForm
from connectors.admin.webhook_form import WebhookForm
from connectors.connections import actions as connections
from connectors.kinds.webhook import definition
from connectors.lib import config_cache
from connectors.lib.people import person_of
from connectors.models import Discovery, Draft, Findings, Version
from connectors.signin import METHODS
from connectors.signin.base import redirect_uri
from connectors.signin.fields import FieldsMethod

PASSED = Q(error_code="", checked_at__isnull=False)


class SetupView(ConnectorView):
    @property
    def current(self) -> Version | None:
        return self.connector.latest if self.connector else None

    def form(self, data: QueryDict | None = None) -> SetupForm:
        return (WebhookForm if self.is_webhook else SetupForm)(self.connector, data)

    def url(self, name: str, *more: Any) -> str:
        args = [self.connector.pk, *more] if self.connector else more
        return reverse(f"admin:connector_{name}", args=args, query=self.request.GET)

    def tools_context(self, findings: Findings | None) -> dict[str, Any]:
        return switches.context(self.current, findings, self.request.POST) | {
            "next_number": self.current.number + 1 if self.current else 1,
            "test_url": self.url("test"),
        }

    def problems(self, form: EndpointForm) -> HttpResponse:
        response = self.render("problems", form=form)
        response["HX-Reswap"] = "none"  # Each message goes beside its field.
        return response


class Page(SetupView):
    def get(self, request: HttpRequest) -> HttpResponse:
        current = self.current
        methods = [
            (method, options, method.inputs(options) if isinstance(method, FieldsMethod) else [])
            for method in METHODS.values()
            for options in [
                current.signin_options if current and current.signin == method.id else {}
            ]
        ]
        return self.render(
            "webhook" if self.is_webhook else "mcp",
            title=str(
                self.connector
                or f"Add {'a webhook tool' if self.is_webhook else 'an MCP connector'}"
            ),
            form=self.form(),
            parameter_types=definition.TYPES,
            methods=methods,
            role_url=self.url("role"),
            redirect_uri=redirect_uri(),
            needs_credential=current and actions.needs_credential(current),
            blocked=current and policy.objection(config_cache.current(), current),
            credential_limit=settings.STUDIO_MAX_CREDENTIALS,
            may_delete=self.admin.has_delete_permission(request),
            **self.tools_context(self.connector.discovery if self.connector else None),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            with transaction.atomic():
                self.connector = self.connector and actions.lock(self.connector)
                form = self.form(request.POST)
                if not form.is_valid():
                    return self.problems(form)
                self._save(form)
        except ValidationError as error:
            form.add_error(None, error.messages)
            return self.problems(form)
        page = reverse("admin:connectors_connector_change", args=[form.connector.pk])
        return HttpResponseClientRedirect(page)

    def _save(self, form: SetupForm) -> None:
        request, connector, data = self.request, form.connector, form.cleaned_data
        current = connector.current
        # Otherwise an old tab could undo a tool that someone has since switched off.
        if current and request.POST.get("next_number") != str(current.number + 1):
            raise ValidationError(
                f"{current} was saved after you opened this page. Reload it to see what changed."
            )
        proposed = form.proposed
        findings: Findings | None = None
        shown: Findings | None
        if not self.is_webhook:
            if current is None:
                self._require_accepted_guide(connector.pk)
            tested = self._passed_test()
            findings = tested if tested and tested.url == proposed.url else None
            if current and current.url == proposed.url:
                shown = findings = findings or connector.discovery
            else:  # A URL that was edited and not tested keeps the table and its ticks.
                shown = tested or (connector.discovery if current else None)
            chosen = switches.chosen(current, shown, request.POST)
            proposed = proposed.propose(chosen, presets={} if chosen else proposed.presets)

        connector.name, connector.slug = data["name"], data["slug"]
        connector.description = data["description"]
        connector.tools_reviewed |= self.is_webhook or (
            "shown" in request.POST and bool(proposed.tools)
        )
        connector.save()
        proposed = proposed.propose(guide=data["guide"])
        version = actions.save_version(proposed, form.secrets, by=person_of(request))
        if form.own_keys:
            connections.save_keys(proposed, form.own_keys, by=person_of(request))
        last_look = Discovery.objects.get(connector=connector).checked_at
        if findings and findings.checked_at and not (last_look and last_look > findings.checked_at):
            actions.keep_findings(connector, findings.columns())

        if current is None:
            self.admin.log_addition(request, connector, "Created v1.")
            messages.success(request, f"Created {connector} (v1). Now add it to an agent.")
        elif version:
            self.admin.log_change(request, connector, f"Saved {version}.")
            messages.success(
                request,
                f"Saved {version}. If it switches a tool off, turns asking on or replaces a "
                "credential, that holds now. Agents get the rest when they are deployed again.",
            )
        else:
            self.admin.log_change(request, connector, "Saved without a new version.")
            messages.success(request, f"Saved. Nothing needed a version after {current}.")

    def _require_accepted_guide(self, connector_id: UUID) -> None:
        passed = Draft.objects.filter(PASSED, connector_id=connector_id)
        with suppress(ValidationError):  # Not an id.
            if passed.filter(
                pk=self.request.POST.get("accepted_guide", ""), guide_notes__isnull=False
            ).exists():
                return
        if passed.exists():
            raise ValidationError("The test passed, so enrich the guide in step 4 and accept it.")

    def _passed_test(self) -> Draft | None:
        """The one whose tools the page shows."""
        passed = Draft.objects.filter(PASSED, author=self.request.user.pk)
        with suppress(ValidationError, Draft.DoesNotExist):
            return passed.get(pk=self.request.POST.get("draft", ""))
        return None


class Switch(ConnectorView):
    def post(self, request: HttpRequest) -> HttpResponse:
        assert self.connector
        self.connector.enabled = request.POST.get("to") == "on"
        self.connector.save(update_fields=["enabled"])
        state = "on" if self.connector.enabled else "off"
        self.admin.log_change(request, self.connector, f"Switched {state}.")
        return redirect("admin:connectors_connector_change", self.connector.pk)
