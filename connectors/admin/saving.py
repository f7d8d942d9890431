"""Turning the set-up page's form, its tests and its ticks into what `actions` saves."""

from contextlib import suppress

from django.core.exceptions import ValidationError
from django.db.models import Q

from connectors import actions, compare, discovery, kinds
from connectors.admin import switches
from connectors.admin.forms import SetupForm
from connectors.connections import actions as connections
from connectors.guides import renaming
from connectors.lib.people import Person
from connectors.lib.validation import pick
from connectors.models import Connector, Discovery, Draft, Findings, Version

PASSED = Q(error_code="", checked_at__isnull=False)


class Overtaken(ValidationError):
    """Someone has saved since the page was opened, and saving it would undo that."""

    def __init__(self, opened: Version | None, newest: Version) -> None:
        by = f" by {newest.saved_by}" if newest.saved_by else ""
        super().__init__(
            f"{newest} was saved{by} after you opened this page, so nothing of yours is saved yet."
        )
        self.newest = newest
        self.changes = compare.for_log(opened, newest) if opened else []


def save(form: SetupForm, *, by: Person) -> Version | None:
    """The form must be valid, and its connector locked. Raises a ValidationError."""
    connector, current = form.connector, form.connector.current
    proposed = form.proposed.propose(guide=form.cleaned_data["guide"])
    is_reviewed, tested = True, _passed_test(form, by)
    if kinds.of(connector).lists_tools:
        chosen = switches.chosen(current, _shown(form, tested), form.posted)
        proposed = proposed.with_tools(chosen, proposed.presets)
        if current is None and (guided := _accepted_guide(form)):
            # The name or the slug may have been edited since the guide was written.
            slugs = (guided.guide_request or {})["slug"], form.cleaned_data["slug"]
            proposed.guide = renaming.renamed(proposed.guide, *slugs, (t.name for t in chosen))
        is_reviewed = connector.tools_reviewed or ("shown" in form.posted and bool(chosen))
    if current:
        _refuse_if_overtaken(form, current, proposed)

    details = pick(form.cleaned_data, "name", "slug", "description")
    details["tools_reviewed"] = is_reviewed
    version = actions.save_connector(proposed, form.secrets, details, by=by)
    if form.own_keys:
        connections.save_keys(proposed, form.own_keys, by=by)
    _keep_tests(form, tested, current, by)
    return version


def is_overtaken(connector: Connector, next_number: str) -> bool:
    """Whether anyone has saved since a page was opened. Studio's finding the tools is nobody's."""
    if not next_number.isdecimal() or len(next_number) > 9:
        return True
    later = connector.versions.filter(number__gte=next_number)
    return later.exclude(saved_by=None, note=discovery.FIRST_TOOLS).exists()


def _refuse_if_overtaken(form: SetupForm, current: Version, proposed: Version) -> None:
    """Otherwise an old tab could undo a tool that someone has since switched off."""
    next_number, versions = form.posted.get("next_number", ""), form.connector.versions
    if form.posted.get("save_over") == str(current.number):
        return
    if not is_overtaken(form.connector, next_number):
        return
    if proposed.state() != current.state() or form.secrets != actions.stored_secrets(current):
        opened = None
        with suppress(ValueError):
            opened = versions.filter(number=int(next_number) - 1).first()
        raise Overtaken(opened, current)


def _shown(form: SetupForm, tested: Draft | None) -> Findings | None:
    """Those whose tools the page shows. A URL that was edited and not tested keeps the table."""
    current, url = form.connector.current, form.proposed.url
    if current and current.url == url:
        return tested if tested and tested.url == url else form.connector.discovery
    return tested or (form.connector.discovery if current else None)


def _keep_tests(form: SetupForm, passed: Draft | None, before: Version | None, by: Person) -> None:
    """A test's tools hold for its URL, and its outcome only for all that it was made with."""
    version = form.connector.latest
    last_look = Discovery.objects.get(connector=form.connector).checked_at

    def is_news(draft: Draft) -> bool:
        return not (last_look and draft.checked_at and last_look > draft.checked_at)

    if passed and passed.url == version.url and is_news(passed):
        columns = {"listing_json": passed.listing_json, "skipped": passed.skipped}
        actions.keep_findings(form.connector, columns)
    tests = Draft.objects.filter(
        connector_id=version.connector_id,
        author=by,
        checked_at__isnull=False,
        secrets_digest=Draft.digest_of(form.secrets),
    ).defer("listing_json")
    if before:
        tests = tests.filter(created_at__gt=before.saved_at)
    same = (t for t in tests.order_by("-checked_at") if t.endpoint() == version.endpoint())
    if (test := next(same, None)) and is_news(test):
        discovery.record_test(version, test)


def _passed_test(form: SetupForm, by: Person) -> Draft | None:
    with suppress(ValidationError, Draft.DoesNotExist):
        return Draft.objects.get(PASSED, author=by, pk=form.posted.get("draft", ""))
    return None


def _accepted_guide(form: SetupForm) -> Draft | None:
    """A new connector needs one once a test has passed."""
    passed = Draft.objects.filter(PASSED, connector_id=form.connector.pk).defer("listing_json")
    with suppress(ValidationError, Draft.DoesNotExist):
        return passed.get(pk=form.posted.get("accepted_guide", ""), guide_notes__isnull=False)
    if passed.exists():
        raise ValidationError("The test passed, so enrich the guide in step 4 and accept it.")
    return None
