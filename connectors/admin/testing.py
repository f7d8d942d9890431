"""What the set-up page asks for before it is saved: a test, a guide and the role's set-up."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils import timezone

from connectors import actions, kinds, tasks
from connectors.admin import saving
from connectors.admin.forms import EndpointForm
from connectors.admin.setup import SetupView
from connectors.lib.people import person_of
from connectors.models import Draft
from connectors.signin import aws_setup


class StartTest(SetupView):
    def post(self, request: HttpRequest) -> HttpResponse:
        # A webhook's test sends its tool, and so needs the whole form.
        is_listing = self.kind.lists_tools
        form = EndpointForm(self.connector, request.POST) if is_listing else self.form(request.POST)
        if not form.is_valid():
            return self.problems(form)
        proposed, secrets = form.proposed, form.secrets
        if form.own_keys:  # For this test alone, so that a typo cannot replace a working key.
            shared = proposed.signin_options | {"personal": False}
            proposed, secrets = proposed.propose(signin_options=shared), form.own_keys
        try:
            draft = actions.save_draft(
                proposed, secrets, by=person_of(request), **form.test_request()
            )
        except ValidationError as error:
            form.add_error(None, error)
            return self.problems(form)
        tasks.test_draft.delay(str(draft.pk))
        return self.render("testing", form=form, outcome_url=self.url("outcome", draft.pk))


class TestOutcome(SetupView):
    def post(self, request: HttpRequest, draft_id: UUID) -> HttpResponse:
        draft = get_object_or_404(Draft, pk=draft_id, author=request.user.pk)
        limit = settings.STUDIO_TEST_SECONDS if kinds.of(draft).lists_tools else draft.timeout
        patience = timedelta(seconds=limit + 10)
        if draft.checked_at is None and timezone.now() - draft.created_at < patience:
            return HttpResponse(status=204)  # The page asks again.
        if self.connector:  # The test may have ended since it was loaded.
            self.connector = self.admin.get_object(request, str(self.connector.pk))
        context = self.tools_context(draft) | self.state_context()
        next_number = request.POST.get("next_number", "")
        if self.connector and saving.is_overtaken(self.connector, next_number):
            context["next_number"] = next_number  # The page has not seen those versions.
        return self.render("tested", draft=draft, guide_url=self.url("guide", draft.pk), **context)


class GuideSoFar(SetupView):
    def post(self, request: HttpRequest, draft_id: UUID) -> HttpResponse:
        draft = get_object_or_404(
            Draft.objects.defer("listing_json"), pk=draft_id, author=request.user.pk
        )
        limit = settings.STUDIO_TEST_SECONDS + settings.STUDIO_MODEL_SECONDS + 10
        is_lost = timezone.now() - draft.created_at > timedelta(seconds=limit)
        return self.render(
            "guide", draft=draft, is_lost=is_lost, guide_url=self.url("guide", draft.pk)
        )


class RoleSetup(SetupView):
    def post(self, request: HttpRequest) -> HttpResponse:
        form = EndpointForm(self.connector, request.POST)
        form.fields.pop("transport", None)  # Only an MCP server has one.
        if not form.is_valid():
            return self.problems(form)
        if (proposed := form.proposed).signin != "aws_iam":
            raise Http404
        values = aws_setup.values(proposed.signin_options, proposed.url, proposed.connector_id)
        return self.render("signin/role_setup", form=form, values=values)
