from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import URLPattern, path

from connectors.audit import log
from connectors.audit.history import AuditedAdmin
from connectors.webhooks import signing
from studio.accounts import actions, second_factor
from studio.accounts.models import Organisation, Person, PersonalToken

SECRET_ACTIONS = ("reveal", "rotate")


admin.site.unregister(Group)


@admin.register(Group)
class AuditedGroupAdmin(AuditedAdmin, GroupAdmin):
    pass


@admin.register(Person)
class PersonAdmin(AuditedAdmin, UserAdmin):
    actions = ["invite", "remove_second_factor"]

    @admin.action(description="Make links to set a password", permissions=["change"])
    def invite(self, request: HttpRequest, people: QuerySet[Person]) -> HttpResponse:
        links = [(person, actions.invitation_link(person)) for person in people]
        context = self.admin_site.each_context(request) | {"title": "Invitations", "links": links}
        return TemplateResponse(request, "accounts/invitations.html", context)

    @admin.action(description="Remove their second factor", permissions=["change"])
    def remove_second_factor(self, request: HttpRequest, people: QuerySet[Person]) -> None:
        for person in people:
            second_factor.remove(person)
        self.message_user(request, "They can now sign in without a code.")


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
        for token in tokens:
            token.revoke()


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
