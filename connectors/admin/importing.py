"""The page that imports a file."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse

from connectors.admin.base import ConnectorView
from connectors.egress.urls import validate_url
from connectors.lib.people import person_of
from connectors.models import Connector, validate_connector_slug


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
        help_text="Blank takes it from the file. An existing one gets the new document.",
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


class Import(ConnectorView):
    def get(self, request: HttpRequest) -> HttpResponse:
        form = ImportForm(initial={"slug": request.GET.get("slug")})
        return self.render("import", title="Import", form=form)

    def post(self, request: HttpRequest) -> HttpResponse:
        from connectors.importing import creation, files  # Its OpenAPI library is large.

        form = ImportForm(request.POST, request.FILES)
        context: dict[str, Any] = {}
        if form.is_valid():
            data = form.cleaned_data
            is_update = Connector.objects.filter(slug=data["slug"]).exists()
            if is_update and not self.admin.has_change_permission(request):
                raise PermissionDenied
            source = data["file"].read() if data["file"] else data["address"]
            try:
                done = files.install(
                    source, slug=data["slug"], url=data["url"], by=person_of(request)
                )
            except ValidationError as error:
                form.add_error(None, error.messages)
            else:
                made = [(connector, creation.next_step(connector)) for connector in done.connectors]
                context = {"is_done": True, "made": made, "skipped": done.skipped}
        return self.render("imported", form=form, **context)
