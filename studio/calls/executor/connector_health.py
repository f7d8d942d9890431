"""Keeping the state of connectors, and of people's connections, in step with how calls go."""

import time
from collections.abc import Hashable
from typing import Any

from connectors import actions, failures, kinds
from connectors.connections import standing
from studio.calls.executor.jobs import Job

TELLING = {"", *failures.OF_THE_CONNECTOR, *failures.TURNED_AWAY}  # Others are about one call.
RECHECK_SECONDS = 30  # Another process may have noted a failure since.
_fine_until: dict[Hashable, float] = {}


def note(endings: list[tuple[Job, dict[str, Any]]]) -> None:
    """Each job comes with its call's last columns. Successes cost a query only now and then."""
    latest = {
        (job.pinned.version.pk, job.pinned.speaks_for, job.connection_id): (job.pinned, columns)
        for job, columns in endings
        if job.pinned and columns["error_code"] in TELLING
    }
    for route, (pinned, columns) in latest.items():
        code, connection_id = columns["error_code"], route[-1]
        if not code and time.monotonic() < _fine_until.get(route, 0):
            continue
        if connection_id:
            can_be_checked = kinds.of(pinned.connector).lists_signed_in
            standing.note_call(connection_id, code, can_be_checked=can_be_checked)
        if pinned.speaks_for:
            detail = columns["error_detail"] or columns["error_message"]
            actions.note_call(pinned.endpoint, pinned.speaks_for, code, detail)
        _fine_until[route] = 0 if code else time.monotonic() + RECHECK_SECONDS
