"""Every change to a connector. The admin, the commands and the tasks all come through here."""

from connectors.actions.drafts import save_draft
from connectors.actions.findings import keep_findings, note_call
from connectors.actions.secrets import (
    complete_secrets,
    missing_secrets,
    needs_credential,
    stored_secrets,
)
from connectors.actions.versions import (
    accept_changes,
    asking_turned_on,
    find_users,
    first_tools_found,
    lock,
    save_connector,
    save_version,
    switch,
    users_of,
)

__all__ = [
    "accept_changes",
    "asking_turned_on",
    "complete_secrets",
    "find_users",
    "first_tools_found",
    "keep_findings",
    "lock",
    "missing_secrets",
    "needs_credential",
    "note_call",
    "save_connector",
    "save_draft",
    "save_version",
    "stored_secrets",
    "switch",
    "users_of",
]
