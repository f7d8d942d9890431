"""Every error is {"error": {"code", "message"}}."""

import sys
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import ProtectedError
from django.http import Http404, HttpRequest, HttpResponse
from rest_framework import exceptions
from rest_framework.fields import get_error_detail

from connectors.lib import jsontext, validation
from connectors.lib.database import is_outage
from studio.calls.executor import lanes
from studio.calls.rates import RateLimited
from studio.refusal import Refusal

# Any other refusal is a 400.
HTTP_STATUS = {
    401: {"invalid_key", "invalid_token", "key_revoked", "not_authenticated"},
    403: {
        "agent_disabled",
        "blocked_by_policy",
        "denied_by_rule",
        "needs_credential",
        "not_allowed",
        "not_connected",
        "origin_refused",
        "person_inactive",
        "person_not_allowed",
        "tool_disabled",
        "wrong_credential",
    },
    404: {"not_found", "unknown_tool"},
    405: {"method_not_allowed"},
    409: {
        "already_decided",
        "connector_deleted",
        "deployment_paused",
        "signin_changed",
        "expired",
        "idempotency_conflict",
        "in_use",
        "slug_taken",
        "not_deployed",
        "plan_limit",
    },
    410: {"tool_gone"},
    413: {"request_too_large"},
    429: {"approval_limit", "connector_busy", "connector_resting", "rate_limited", "run_limit"},
    500: {"internal_error"},
    503: {"unavailable"},
}
RETRY_AFTER = {
    "approval_limit": 60,
    "connector_busy": 1,
    "connector_resting": lanes.REST_SECONDS,
    "unavailable": 5,
}


def json_response(body: Any, status: int = 200) -> HttpResponse:
    return HttpResponse(jsontext.dumps(body), "application/json", status)


def response(refusal: Refusal, body: Any = None) -> HttpResponse:
    body = body or {"error": {"code": refusal.code, "message": refusal.message}}
    answer = refusing(json_response(body), refusal.code)
    if isinstance(refusal, RateLimited):
        answer["Retry-After"] = refusal.retry_after
    return answer


def refusing(answer: HttpResponse, code: str) -> HttpResponse:
    answer.status_code = next(
        (status for status, codes in HTTP_STATUS.items() if code in codes), 400
    )
    if answer.status_code == 401:
        answer["WWW-Authenticate"] = "Bearer"
    if code in RETRY_AFTER:
        answer["Retry-After"] = RETRY_AFTER[code]
    return answer


def handle(error: Exception, context: Any) -> HttpResponse | None:
    if isinstance(error, ValidationError):
        error = exceptions.ValidationError(get_error_detail(error))
    if isinstance(error, exceptions.ValidationError):
        problems = [
            f"{validation.spell(place) or 'The body'}: {message}"
            for place, message in validation.flatten(error.detail)
        ]
        error = Refusal("invalid_request", " ".join(problems[:5]))
    elif isinstance(error, ProtectedError):
        error = Refusal("in_use", "Something still uses it, so it cannot be deleted.")
    elif isinstance(error, Http404):
        error = Refusal("not_found", "It does not exist.")
    elif isinstance(error, exceptions.APIException):
        error = Refusal(error.default_code, str(error.detail))
    return response(error) if isinstance(error, Refusal) else None


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return response(Refusal("not_found", "There is nothing at this path. See /api/v1/schema."))


def server_error(request: HttpRequest | None = None) -> HttpResponse:
    """Called while the exception is being handled."""
    if is_outage(sys.exception()):
        return response(Refusal("unavailable", "Studio's database is not answering. Try again."))
    return response(Refusal("internal_error", "Studio failed. The cause is in its log."))
