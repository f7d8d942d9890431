from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import actions, cautions
from approvals.models import Approval, ApprovalQuerySet, Grant, Status
from approvals.rules import grants
from connectors.audit import log
from connectors.audit.models import Via
from connectors.lib.people import person_of
from studio.api.authentication import PersonToken
from studio.api.base import BaseView, SizedPages
from studio.api.serializers import (
    AllowSerializer,
    ApprovalSerializer,
    DecisionSerializer,
    GrantSerializer,
)
from studio.refusal import Refusal

_approval = ApprovalSerializer()  # Made once, because building its fields is slow.


class PersonView(BaseView):
    authentication_classes = (PersonToken,)

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with log.acting(Via.API, lambda: self.request.user.get_username()):
            return super().dispatch(*args, **kwargs)


class Approvals(PersonView):
    pagination_class, sized_by = SizedPages, ("arguments_json",)

    @extend_schema(operation_id="list_approvals", responses=ApprovalSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Your waiting approvals, oldest first."""
        page = cautions.add_to(self.paginate_queryset(self.get_queryset().with_people()) or [])
        return self.get_paginated_response(ApprovalSerializer(page, many=True).data)

    def get_queryset(self) -> ApprovalQuerySet:
        user = person_of(self.request)
        return Approval.objects.addressed_to(user).awaiting(user)


@extend_schema_view(
    get=extend_schema(
        operation_id="list_allowed_approvals",
        description="Those that you have allowed and that still wait for others, oldest first.",
    )
)
class AllowedApprovals(Approvals):
    def get_queryset(self) -> ApprovalQuerySet:
        return Approval.objects.awaiting_others(person_of(self.request))


class ApprovalDetail(PersonView):
    @extend_schema(operation_id="get_approval", responses=ApprovalSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        """One that you may decide, have decided or that was made for you, in any state."""
        with _refusals():
            return _answer(Approval.objects.readable_by(person_of(request)).get(pk=id))


class Decide(PersonView):
    allow: bool

    @extend_schema(request=DecisionSerializer, responses=ApprovalSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """The first decision wins. A later one, or one after the time is up, gets a 409.

        An approval that needs more people to allow it comes back still waiting.
        """
        asked = (AllowSerializer if self.allow else DecisionSerializer)().run_validation(
            request.data
        )
        note, grant = asked.get("note") or "", asked.get("grant")
        with _refusals():
            return _answer(
                actions.decide(id, allow=self.allow, by=person_of(request), note=note, grant=grant)
            )


@extend_schema_view(post=extend_schema(operation_id="allow", request=AllowSerializer))
class Allow(Decide):
    allow = True


@extend_schema_view(post=extend_schema(operation_id="deny"))
class Deny(Decide):
    allow = False


class TakeBack(PersonView):
    @extend_schema(operation_id="take_back", request=None, responses=ApprovalSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """Undo your Allow while the call waits for others. After that it gets a 409."""
        with _refusals():
            return _answer(actions.take_back(id, by=person_of(request)))


def _answer(approval: Approval) -> Response:
    cautions.add_to([approval])
    return Response(_approval.to_representation(approval))


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Approval.DoesNotExist:
        raise Refusal("not_found", "You have no approval with that id.") from None
    except actions.AlreadyAllowed as objection:
        raise Refusal("already_decided", str(objection)) from None
    except actions.NotAllowed as objection:
        raise Refusal("not_allowed", str(objection)) from None
    except actions.TooLate as late:
        if late.approval.state == Status.EXPIRED:
            raise Refusal("expired", "This approval has expired.") from None
        raise Refusal("already_decided", f"This call was already {late.approval.state}.") from None


class Grants(PersonView):
    @extend_schema(operation_id="list_grants", responses=GrantSerializer(many=True))
    def get(self, request: Request) -> Response:
        """The grants in force that you may revoke."""
        page = self.paginate_queryset(grants.open_to(person_of(request)))
        return self.get_paginated_response(GrantSerializer(page, many=True).data)


class RevokeGrant(PersonView):
    @extend_schema(operation_id="revoke_grant", request=None, responses={204: None})
    def post(self, request: Request, id: UUID) -> Response:
        """It holds for the very next call."""
        grants.revoke(
            get_object_or_404(Grant.objects.open_to(person_of(request)), pk=id),
            by=person_of(request),
        )
        return Response(status=204)
