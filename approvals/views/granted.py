"""The page of grants."""

from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from approvals.models import Grant
from approvals.rules import grants
from approvals.views.common import PAGE_SIZE
from connectors.lib.people import person_of


@require_safe
@login_required
def list_grants(request: HttpRequest) -> HttpResponse:
    pages = Paginator(grants.open_to(person_of(request)), PAGE_SIZE)
    page = pages.get_page(request.GET.get("page"))
    return render(request, "approvals/grants.html", {"page": page})


@require_POST
@login_required
def revoke_grant(request: HttpRequest, grant_id: UUID) -> HttpResponse:
    grant = get_object_or_404(Grant.objects.open_to(person_of(request)), pk=grant_id)
    revoked = grants.revoke(grant, by=person_of(request))
    said = "Revoked." if revoked else "That grant had already ended."
    messages.success(request, f"{said} {grants.outlook(grant)}")
    return redirect("grants")
