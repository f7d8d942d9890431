"""The interface of a sign-in method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from django.http import QueryDict

Options = dict[str, Any]  # Stored on the version, and shown to staff.
Secrets = dict[str, str]  # Stored in the vault, and shown to nobody.


class Method(ABC):
    """The set-up page shows `templates/connectors/signin/<id>.html` for a method."""

    id: str
    label: str
    rejected_hint: str  # What staff should check after a 401.

    @abstractmethod
    def read(self, entry: dict[str, Any], stored: Options | None) -> tuple[Options, Secrets]:
        """Split a `signin` entry of the configuration file, or raise DRF's ValidationError.

        `stored` holds the options in use, if they are this method's. A blank secret is left out.
        """

    @abstractmethod
    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        """The reverse of `read`, with `reference(key)` in place of each secret."""

    @abstractmethod
    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        """This method's fields on the set-up page, as an entry for `read`."""

    @abstractmethod
    def secret_keys(self, options: Options) -> list[str]:
        """The secrets that these options need."""

    @abstractmethod
    def headers(self, options: Options, secrets: Secrets) -> dict[str, str]:
        """What to add to each request."""
