"""Turning the set-up page's form, its tests and its ticks into what `actions` saves."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import Q

from connectors import actions, kinds
from connectors.admin import switches
from connectors.admin.forms import SetupForm
from connectors.connections import actions as connections
from connectors.lib.people import Person
from connectors.lib.validation import pick
from connectors.models import Discovery, Draft, Findings, Version

PASSED = Q(error_code="", checked_at__isnull=False)


def save(form: SetupForm, *, by: Person) -> Version | None:
    """The form must be valid, and its connector locked. Raises a ValidationError."""
    connector, current = form.connector, form.connector.current
    # Otherwise an old tab could undo a tool that someone has since switched off.
    if current and form.posted.get("next_number") != str(current.number + 1):
        raise ValidationError(
            f"{current} was saved after you opened this page. Reload it to see what changed."
        )
    proposed, findings = form.proposed.propose(guide=form.cleaned_data["guide"]), None
    is_reviewed = True
    if kinds.of(connector).lists_tools:
        if current is None:
            _require_accepted_guide(form)
        shown, findings = _findings(form, by)
        chosen = switches.chosen(current, shown, form.posted)
        proposed = proposed.with_tools(chosen, proposed.presets)
        is_reviewed = connector.tools_reviewed or ("shown" in form.posted and bool(chosen))

    details = pick(form.cleaned_data, "name", "slug", "description")
    details["tools_reviewed"] = is_reviewed
    version = actions.save_connector(proposed, form.secrets, details, by=by)
    if form.own_keys:
        connections.save_keys(proposed, form.own_keys, by=by)
    last_look = Discovery.objects.get(connector=connector).checked_at
    if findings and findings.checked_at and not (last_look and last_look > findings.checked_at):
        actions.keep_findings(connector, findings.columns())
    return version


def _findings(form: SetupForm, by: Person) -> tuple[Findings | None, Findings | None]:
    """Those whose tools the page shows, and those that hold for the URL that is being saved."""
    current, url, tested = form.connector.current, form.proposed.url, _passed_test(form, by)
    of_this_url = tested if tested and tested.url == url else None
    if current and current.url == url:
        found = of_this_url or form.connector.discovery
        return found, found
    # A URL that was edited and not tested keeps the table and its ticks.
    return tested or (form.connector.discovery if current else None), of_this_url


def _passed_test(form: SetupForm, by: Person) -> Draft | None:
    with suppress(ValidationError, Draft.DoesNotExist):
        return Draft.objects.get(PASSED, author=by, pk=form.posted.get("draft", ""))
    return None


def _require_accepted_guide(form: SetupForm) -> None:
    passed = Draft.objects.filter(PASSED, connector_id=form.connector.pk)
    with suppress(ValidationError):  # Not an id.
        if passed.filter(pk=form.posted.get("accepted_guide", ""), guide_notes__isnull=False):
            return
    if passed.exists():
        raise ValidationError("The test passed, so enrich the guide in step 4 and accept it.")
