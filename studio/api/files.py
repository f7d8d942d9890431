from uuid import UUID

from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from connectors.lib.people import person_of
from studio.agents.callers import Caller
from studio.api.authentication import KeyOrToken
from studio.api.base import AgentView, BaseView
from studio.api.serializers import FileSerializer
from studio.calls import actions
from studio.calls.models import Call
from studio.calls.results import downloads
from studio.refusal import Refusal


class Files(AgentView):
    @extend_schema(operation_id="list_files", responses=FileSerializer(many=True))
    def get(self, request: Request, id: UUID) -> Response:
        """The run's large results."""
        page = self.paginate_queryset(
            Call.objects.filter(run=actions.find_run(self.caller.key, id)).files()
        )
        return self.get_paginated_response(FileSerializer(page, many=True).data)


class Download(BaseView):
    authentication_classes = (KeyOrToken,)

    @extend_schema(
        operation_id="download_file",
        parameters=[
            OpenApiParameter("Range", location="header", description="Such as bytes=0-999.")
        ],
        responses={(status, "*/*"): OpenApiTypes.BINARY for status in (200, 206)},
    )
    def get(self, request: Request, id: UUID) -> HttpResponseBase:
        """The whole of a large result, for the agent, the run's person or permitted staff."""
        if isinstance(request.auth, Caller):
            calls = Call.objects.reached_by(request.auth.key)
        else:
            calls = Call.objects.open_to(person_of(request))
        if call := calls.files().filter(pk=id).first():
            return downloads.respond(request, call)
        raise Refusal("not_found", "You have no file with that id.")
