"""A double click, Reload and a retry all send a form again. The repeat gets the first one's answer.

This comes before the session's middleware, so that a repeat also gets the first one's cookies.
"""

import time
from collections.abc import Callable
from datetime import timedelta

from django.db import close_old_connections
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.cache import add_never_cache_headers

from connectors.lib.database import write_transaction
from studio.submissions.models import Submission
from studio.submissions.seals import Seal

View = Callable[[HttpRequest], HttpResponseBase]
REMEMBERED_FOR = timedelta(days=7)
LONGEST_WAIT = timedelta(seconds=60)
ALREADY_SENT = "You sent this before, so it was not done again."
UNFINISHED = "You sent this before, and Studio did not finish answering. Check whether it was done."


def carry_out_once(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if (seal := Seal.of(request)) is None:
            return get_response(request)
        while earlier := _begin(seal):
            if earlier.sealed_answer:
                return seal.open(earlier.sealed_answer) or _refusal(request, ALREADY_SENT)
            if timezone.now() - earlier.began_at > LONGEST_WAIT:
                return _refusal(request, UNFINISHED)
            close_old_connections()
            time.sleep(0.1)
        response = get_response(request)
        _finish(seal, request, response)
        return response

    return middleware


def never_show_old_pages(get_response: View) -> View:
    """Otherwise Back would show a page as it was, with a form that counts as sent."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if not response.has_header("Cache-Control"):
            add_never_cache_headers(response)
        return response

    return middleware


def _begin(seal: Seal) -> Submission | None:
    """None if this request is the first."""
    with write_transaction():
        submission, is_new = Submission.objects.get_or_create(digest=seal.digest)
    return None if is_new else submission


def _finish(seal: Seal, request: HttpRequest, response: HttpResponseBase) -> None:
    # What failed may be tried again, and strangers must not be able to fill the table.
    is_signed_in = hasattr(request, "user") and request.user.is_authenticated
    row = Submission.objects.filter(pk=seal.digest)
    with write_transaction():
        if is_signed_in and response.status_code < 400 and not response.streaming:
            row.update(sealed_answer=seal.close(response))
        else:
            row.delete()
        Submission.objects.filter(began_at__lt=timezone.now() - REMEMBERED_FOR).delete()


def _refusal(request: HttpRequest, why: str) -> HttpResponse:
    if "HX-Request" in request.headers:
        return HttpResponse(f"{why} Reload to see how things are now.", "text/plain", 409)
    return HttpResponse(render_to_string("already_sent.html", {"why": why}), status=409)
