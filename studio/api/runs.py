from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from studio.api.base import AgentView, SizedPages
from studio.api.serializers import NewRunSerializer, RunSerializer, TraceEntrySerializer
from studio.calls import actions, trace


class Runs(AgentView):
    @extend_schema(
        operation_id="start_run", request=NewRunSerializer, responses={201: RunSerializer}
    )
    def post(self, request: Request) -> Response:
        """Start a run: one conversation or job, which groups calls."""
        asked = NewRunSerializer().run_validation(request.data)
        run = actions.start_run(
            self.caller.key, username=asked.get("person") or "", label=asked.get("label", "")
        )
        return Response(RunSerializer(run).data, 201)


class RunDetail(AgentView):
    @extend_schema(operation_id="get_run", responses=RunSerializer)
    def get(self, request: Request, id: UUID) -> Response:
        return Response(RunSerializer(actions.find_run(self.caller.key, id)).data)


class Trace(AgentView):
    pagination_class, sized_by = SizedPages, ("arguments_json", "result_json")

    @extend_schema(operation_id="get_trace", responses=TraceEntrySerializer(many=True))
    def get(self, request: Request, id: UUID) -> Response:
        """Every call of the run, refused ones too, oldest first."""
        page = self.paginate_queryset(actions.find_run(self.caller.key, id).calls.all())
        return self.get_paginated_response([trace.entry(call) for call in page or []])
