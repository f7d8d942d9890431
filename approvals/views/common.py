from uuid import UUID

from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

PAGE_SIZE = 30


def parse_id(text: str) -> UUID:
    try:
        return UUID(text)
    except ValueError:
        raise BadRequest from None


def not_yours(request: HttpRequest) -> HttpResponse:
    return render(request, "approvals/not_yours.html", status=404)
