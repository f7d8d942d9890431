from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from studio.accounts import actions
from studio.accounts.models import Person, PersonalToken

admin.site.site_header = admin.site.site_title = "Connector Studio"
admin.site.index_title = "Set-up"
admin.site.site_url = None


@admin.register(Person)
class PersonAdmin(UserAdmin):
    actions = ["invite"]

    @admin.action(description="Make links to set a password", permissions=["change"])
    def invite(self, request: HttpRequest, people: QuerySet[Person]) -> HttpResponse:
        links = [(person, actions.invitation_link(person)) for person in people]
        context = self.admin_site.each_context(request) | {"title": "Invitations", "links": links}
        return TemplateResponse(request, "accounts/invitations.html", context)


@admin.register(PersonalToken)
class PersonalTokenAdmin(admin.ModelAdmin):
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
