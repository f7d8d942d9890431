"""The page that imports a file."""

from typing import TYPE_CHECKING, Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse

from connectors.admin.base import ConnectorView
from connectors.egress.urls import validate_url
from connectors.lib.people import person_of
from connectors.models import Connector, validate_connector_slug

if TYPE_CHECKING:
    from connectors.importing.replacing import Replacement


class ImportForm(forms.Form):
    file = forms.FileField(
        required=False, widget=forms.FileInput({"accept": ".json,.jsonc,.yaml,.yml"})
    )
    address = forms.CharField(
        label="Or the URL of an OpenAPI document",
        required=False,
        max_length=2000,
        validators=[validate_url],
    )
    slug = forms.CharField(
        required=False,
        max_length=40,
        validators=[validate_connector_slug],
        help_text="Blank takes it from the file. With that of an OpenAPI connector, "
        "you are asked whether to replace its document.",
    )
    url = forms.CharField(
        label="The API's URL",
        required=False,
        max_length=2000,
        validators=[validate_url],
        help_text="For OpenAPI. Blank takes it from the document.",
    )

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(
            self.cleaned_data["address"]
        ):
            raise ValidationError("Choose a file or give a URL, and not both.")


class ReplaceForm(forms.Form):
    """What the question was about. The document waits in the database, so it is sent only once."""

    slug = forms.CharField(widget=forms.HiddenInput)
    seen = forms.IntegerField(widget=forms.HiddenInput)  # The connector's version.
    copy = forms.CharField(widget=forms.HiddenInput)
    address = forms.CharField(widget=forms.HiddenInput, required=False, validators=[validate_url])


class Import(ConnectorView):
    """Its methods import what they need, because the OpenAPI library is large."""

    def get(self, request: HttpRequest) -> HttpResponse:
        form = ImportForm(initial={"slug": request.GET.get("slug")})
        return self.render("import", title="Import", form=form)

    def post(self, request: HttpRequest) -> HttpResponse:
        is_answer = "copy" in request.POST
        form = ReplaceForm(request.POST) if is_answer else ImportForm(request.POST, request.FILES)
        if form.is_valid():
            data = form.cleaned_data
            is_update = is_answer or Connector.objects.filter(slug=data["slug"]).exists()
            if is_update and not self.admin.has_change_permission(request):
                raise PermissionDenied
            try:
                return self._replace(data) if is_answer else self._import(data)
            except ValidationError as error:
                form.add_error(None, error.messages)
        return self.render("imported", form=form)

    def _import(self, data: dict[str, Any]) -> HttpResponse:
        from connectors.importing import creation, files

        source = data["file"].read() if data["file"] else data["address"]
        done = files.install(source, slug=data["slug"], url=data["url"], by=person_of(self.request))
        if not isinstance(done, creation.Imported):
            return self._ask(done)
        made = [(connector, creation.next_step(connector)) for connector in done.connectors]
        return self.render("imported", is_done=True, made=made, skipped=done.skipped)

    def _ask(self, replacement: "Replacement", *, is_again: bool = False) -> HttpResponse:
        current = replacement.current
        about = {"slug": current.connector.slug, "seen": current.number, "copy": replacement.copy}
        form = ReplaceForm(
            initial=about | {"address": replacement.proposed.document_url}, auto_id=False
        )
        return self.render(
            "replace",
            connector=current.connector,
            replacement=replacement,
            form=form,
            is_again=is_again,
        )

    def _replace(self, data: dict[str, Any]) -> HttpResponse:
        from connectors.importing import creation, replacing

        replacement = replacing.plan_again(data["slug"], data["copy"], data["address"])
        if replacement.changes_nothing or replacement.current.number != data["seen"]:
            return self._ask(replacement, is_again=True)
        connector = replacing.carry_out(replacement, by=person_of(self.request))
        return self.render(
            "replaced",
            connector=connector,
            replacement=replacement,
            next_step=creation.next_step(connector),
            skipped=replacement.found.skipped,
        )
