from collections.abc import Iterable

from django.conf import settings
from django.contrib import admin
from django.contrib.admin.options import IS_POPUP_VAR
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.defaultfilters import pluralize
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from connectors.audit import log
from connectors.audit.history import AuditedAdmin
from connectors.webhooks import signing
from studio.accounts import actions, second_factor
from studio.accounts.forms import NewPersonForm
from studio.accounts.models import Organisation, Person, PersonalToken
from studio.refusal import Refusal

SECRET_ACTIONS = ("reveal", "rotate")


admin.site.unregister(Group)


@admin.register(Group)
class AuditedGroupAdmin(AuditedAdmin, GroupAdmin):
    pass


@admin.register(Person)
class PersonAdmin(AuditedAdmin, UserAdmin):
    actions = ["invite", "remove_second_factor"]
    list_display = ["username", "email", "first_name", "last_name", "is_staff", "is_active"]
    add_form = NewPersonForm
    add_form_template = "accounts/add_person.html"
    add_fieldsets = [(None, {"fields": NewPersonForm.Meta.fields})]

    def response_add(
        self, request: HttpRequest, obj: Person, post_url_continue: str | None = None
    ) -> HttpResponse:
        if IS_POPUP_VAR in request.POST:
            return super().response_add(request, obj, post_url_continue)
        self.message_user(request, f"Added {obj}.")
        return self.invite(request, [obj])

    @admin.action(description="Invite: make links to set a password", permissions=["change"])
    def invite(self, request: HttpRequest, people: Iterable[Person]) -> HttpResponse:
        links = []
        for person in people:
            try:
                links.append((person, actions.invitation_link(person)))
            except Refusal as refusal:
                self.message_user(request, f"No link was made: {refusal.message}", "warning")
        context = self.admin_site.each_context(request) | {"title": "Invitations", "links": links}
        context["has_provider"] = bool(settings.STUDIO_OIDC_ISSUER)
        return TemplateResponse(request, "accounts/invitations.html", context)

    @admin.action(description="Remove their second factor", permissions=["change"])
    def remove_second_factor(self, request: HttpRequest, people: QuerySet[Person]) -> None:
        for person in people:
            if not second_factor.remove(person):
                self.message_user(request, f"Nothing to remove: {person} had none.", "warning")
            elif second_factor.is_required(person):
                self.message_user(request, f"Removed. {person} must now add a new one.")
            else:
                self.message_user(request, f"Removed. {person} can now sign in without a code.")


@admin.register(PersonalToken)
class PersonalTokenAdmin(AuditedAdmin):
    list_display = ["__str__", "person", "label", "created_at", "revoked_at"]
    list_select_related = ["person"]
    readonly_fields = ["person", "created_at", "revoked_at"]
    actions = ["revoke"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # `studio token` makes them.

    @admin.action(description="Revoke selected tokens", permissions=["change"])
    def revoke(self, request: HttpRequest, tokens: QuerySet[PersonalToken]) -> None:
        usable = list(tokens.filter(revoked_at=None))
        for token in usable:
            token.revoke()
        said = f"Revoked {len(usable)} token{pluralize(usable)}."
        self.message_user(request, said if usable else "Those were already revoked.")


@admin.register(Organisation)
class OrganisationAdmin(AuditedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: object = None) -> bool:
        return any(
            request.user.has_perm(f"accounts.{action}_signing_secret") for action in SECRET_ACTIONS
        )

    def get_urls(self) -> list[URLPattern]:
        return [
            path("", self.admin_site.admin_view(self.page), name="accounts_organisation_changelist")
        ]

    def page(self, request: HttpRequest) -> HttpResponse:
        """The secret is only ever in the answer to a POST."""
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        context = self.admin_site.each_context(request) | {"title": "Organisation"}
        if request.method != "POST":
            return TemplateResponse(request, "accounts/organisation.html", context)
        action = request.POST.get("action", "")
        if action not in SECRET_ACTIONS or not request.user.has_perm(
            f"accounts.{action}_signing_secret"
        ):
            raise PermissionDenied
        if action == "rotate":
            signing.rotate()
        if request.user.has_perm("accounts.reveal_signing_secret"):
            secret = signing.secret()
            log.record("revealed", "the webhook signing secret")
            context |= {"secret": secret, "for_libraries": signing.for_libraries(secret)}
        return TemplateResponse(
            request, "accounts/signing_secret.html", context | {"action": action}
        )
