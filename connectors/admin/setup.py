"""The set-up page. It is never reloaded while staff work, so nothing they typed is lost, and
no secret has to be sent back to the browser."""

from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect

from connectors import actions, tasks, tools
from connectors.admin.base import ConnectorView
from connectors.admin.forms import EndpointForm, SetupForm
from connectors.models import Draft, Findings
from connectors.signin import METHODS


class SetupView(ConnectorView):
    def url(self, name: str, *more: Any) -> str:
        args = [self.connector.pk, *more] if self.connector else more
        return reverse(f"admin:connector_{name}", args=args)

    def tools_on_page(self, findings: Findings | None) -> list[tools.Tool]:
        """The saved tools, then what the server last listed, then the ticks on the page."""
        current = self.connector.latest if self.connector else None
        listing = findings.listing if findings else None
        saved, presets = (current.tools, current.presets) if current else ([], {})
        merged = tools.merge(saved, listing, choices=presets)
        shown, enabled, ask = (
            set(self.request.POST.getlist(n)) for n in ("shown", "enabled", "ask")
        )
        return [
            tools.Tool(tool.definition, tool.key in enabled, tool.key in ask, tool.gone)
            if tool.key in shown
            else tool
            for tool in merged
        ]

    def tools_context(self, findings: Findings | None) -> dict[str, Any]:
        current = self.connector.latest if self.connector else None
        listed = self.tools_on_page(findings)
        saved = {tool.name for tool in current.tools if not tool.held} if current else set()
        return {
            "tools": listed,
            "new_tools": {tool.name for tool in listed} - saved if saved else set(),
            "offered_count": sum(not tool.gone for tool in listed),
            "enabled_limit": settings.STUDIO_MAX_ENABLED_TOOLS,
            "skipped": findings.skipped if findings else [],
            "next_number": current.number + 1 if current else 1,
            "test_url": self.url("test"),
        }

    def problems(self, form: EndpointForm) -> HttpResponse:
        response = self.render("problems", form=form)
        response["HX-Reswap"] = "none"  # Each message goes beside its field.
        return response


class Page(SetupView):
    def get(self, request: HttpRequest) -> HttpResponse:
        current = self.connector.latest if self.connector else None
        methods = [
            (method, current.signin_options if current and current.signin == method.id else {})
            for method in METHODS.values()
        ]
        return self.render(
            "setup",
            title=str(self.connector or "Add an MCP connector"),
            form=SetupForm(self.connector),
            methods=methods,
            credential_limit=settings.STUDIO_MAX_CREDENTIALS,
            may_delete=self.admin.has_delete_permission(request),
            **self.tools_context(self.connector.discovery if self.connector else None),
        )

    def post(self, request: HttpRequest) -> HttpResponse:
        try:
            with transaction.atomic():
                self.connector = self.connector and actions.lock(self.connector)
                form = SetupForm(self.connector, request.POST)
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
        findings: Findings | None = self._passed_test(form)
        if findings is None and current and current.url == form.proposed.url:
            findings = connector.discovery
        chosen = self.tools_on_page(findings)
        shown = set(request.POST.getlist("shown"))
        if shown:  # What the server added since the page was drawn has not been seen by anyone.
            saved = {tool.name for tool in form.proposed.tools}
            chosen = [tool for tool in chosen if tool.key in shown or tool.name in saved]

        connector.name, connector.slug = data["name"], data["slug"]
        connector.description = data["description"]
        connector.tools_reviewed |= bool(shown)
        connector.save()
        presets = {} if chosen else form.proposed.presets
        proposed = form.proposed.propose(chosen, guide=data["guide"], presets=presets)
        version = actions.save_version(proposed, form.secrets, by=request.user)
        if findings:
            actions.keep_findings(connector, findings)

        if current is None:
            self.admin.log_addition(request, connector, "Created v1.")
            messages.success(request, f"Created {connector} (v1). Now add it to an agent.")
        elif version:
            self.admin.log_change(request, connector, f"Saved {version}.")
            messages.success(
                request,
                f"Saved {version}. Tools switched off, asking switched on and a new credential "
                "hold for all agents now. Agents get the rest when they are deployed again.",
            )
        else:
            self.admin.log_change(request, connector, "Saved without a new version.")
            messages.success(request, f"Saved. Nothing needed a version after {current}.")

    def _passed_test(self, form: SetupForm) -> Draft | None:
        with suppress(ValidationError):  # Not an id.
            return (
                Draft.objects.filter(
                    pk=self.request.POST.get("draft", ""), author=self.request.user.pk
                )
                .filter(url=form.proposed.url, error_code="", checked_at__isnull=False)
                .first()
            )
        return None


class StartTest(SetupView):
    def post(self, request: HttpRequest) -> HttpResponse:
        form = EndpointForm(self.connector, request.POST)
        if not form.is_valid():
            return self.problems(form)
        draft = actions.save_draft(form.proposed, form.secrets, by=request.user)
        tasks.test_draft.delay(str(draft.pk))
        return self.render("testing", form=form, outcome_url=self.url("outcome", draft.pk))


class TestOutcome(SetupView):
    def post(self, request: HttpRequest, draft_id: UUID) -> HttpResponse:
        draft = get_object_or_404(Draft, pk=draft_id, author=request.user.pk)
        patience = timedelta(seconds=settings.STUDIO_TEST_SECONDS + 10)
        if draft.checked_at is None and timezone.now() - draft.created_at < patience:
            return HttpResponse(status=204)  # The page asks again.
        context = self.tools_context(draft)
        # The page moves on only to a version that this very test saved, by finding the first tools.
        current, tested = self.connector and self.connector.current, draft.same_as
        is_ours = current and tested and not tested.tools and current.number == tested.number + 1
        if not (is_ours and current and current.saved_by is None):
            context["next_number"] = request.POST.get("next_number")
        return self.render("tested", draft=draft, **context)


class Switch(ConnectorView):
    def post(self, request: HttpRequest) -> HttpResponse:
        assert self.connector
        self.connector.enabled = request.POST.get("to") == "on"
        self.connector.save(update_fields=["enabled"])
        state = "on" if self.connector.enabled else "off"
        self.admin.log_change(request, self.connector, f"Switched {state}.")
        return redirect("admin:connectors_connector_change", self.connector.pk)
