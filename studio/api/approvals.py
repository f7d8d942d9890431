from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from approvals import actions
from approvals.models import Approval, Status
from studio.api.authentication import PersonToken
from studio.api.base import BaseView
from studio.api.serializers import ApprovalSerializer, DecisionSerializer
from studio.refusal import Refusal


class PersonView(BaseView):
    authentication_classes = (PersonToken,)


class Approvals(PersonView):
    @extend_schema(operation_id="list_approvals", responses=ApprovalSerializer(many=True))
    def get(self, request: Request) -> Response:
        """Your waiting approvals, oldest first."""
        mine = Approval.objects.addressed_to(request.user).waiting()
        page = self.paginate_queryset(mine.select_related("requester", "person"))
        return self.get_paginated_response(ApprovalSerializer(page, many=True).data)


class Decide(PersonView):
    allow: bool

    @extend_schema(request=DecisionSerializer, responses=ApprovalSerializer)
    def post(self, request: Request, id: UUID) -> Response:
        """The first decision wins. A later one, or one after the time is up, gets a 409."""
        note = DecisionSerializer().run_validation(request.data).get("note") or ""
        try:
            approval = actions.decide(id, allow=self.allow, by=request.user, note=note)
        except Approval.DoesNotExist:
            raise Refusal("not_found", "You have no approval with that id.") from None
        except actions.TooLate as late:
            if late.approval.state == Status.EXPIRED:
                raise Refusal("expired", "This approval has expired.") from None
            raise Refusal(
                "already_decided", f"This call was already {late.approval.state}."
            ) from None
        return Response(ApprovalSerializer(approval).data)


@extend_schema_view(post=extend_schema(operation_id="allow"))
class Allow(Decide):
    allow = True


@extend_schema_view(post=extend_schema(operation_id="deny"))
class Deny(Decide):
    allow = False
