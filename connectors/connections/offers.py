"""What a person can connect to, each with their connections to it."""

from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from yarl import URL

from connectors import actions, catalog
from connectors.connections import standing
from connectors.lib.people import Person
from connectors.models import Connection, Version


@dataclass(frozen=True)
class Offer:
    version: Version
    rows: list[Connection]  # Oldest first.

    @property
    def host(self) -> str:
        return str(URL(self.version.url).host)

    @property
    def key_rows(self) -> list[dict[str, str]]:
        return self.version.signin_options.get("credentials", [])

    @property
    def noun(self) -> str:
        return "key" if self.key_rows else "account"

    @cached_property
    def connection(self) -> Connection | None:
        """The one that calls use, or else one that has lapsed."""
        return standing.in_use(self.rows) or next(reversed(self.rows), None)

    @property
    def newer(self) -> Connection | None:
        """One that was meant to replace it, and has not."""
        newest = next(reversed(self.rows), None)
        return newest if newest and newest != self.connection and not newest.lapsed else None

    @property
    def has_earlier(self) -> bool:
        return bool(self.rows) and self.rows[0] != self.connection

    @property
    def is_connected(self) -> bool:
        """A provider has vouched for an account. Only the server can for a key."""
        row = self.connection
        return bool(row and (row.is_accepted or not (self.key_rows or row.check_code)))

    @property
    def is_being_checked(self) -> bool:
        return any(row.check_at and not row.checked_at for row in self.rows)


def made_to(
    person: Person, *, only: UUID | None = None
) -> tuple[dict[str, Offer], list[Connection]]:
    """The offers by binding, and a connection of theirs for each binding that has no offer.

    With `only`, the offers are those of one connector.
    """
    theirs: dict[str, list[Connection]] = {}
    for row in Connection.objects.filter(person=person).order_by("created_at"):
        theirs.setdefault(row.binding, []).append(row)
    versions = catalog.personal_versions(only=only)
    lacking = actions.missing_secrets(list(versions.values()))
    offers = {
        binding: Offer(version, theirs.pop(binding, []))
        for (binding, version), missing in zip(versions.items(), lacking, strict=True)
        if not missing
    }
    return offers, [rows[-1] for rows in theirs.values()]
