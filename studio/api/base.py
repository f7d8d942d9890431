"""What the API's views share."""

from itertools import accumulate
from typing import Any, cast
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db.models.functions import Length
from django.http.response import HttpResponseBase
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response

from studio.agents.callers import Caller
from studio.api.authentication import AgentKey


class Pages(CursorPagination):
    request: Any
    page_size = 100
    ordering = "id"  # Ids are ordered by time.

    def encode_cursor(self, cursor: Any) -> str:
        self.base_url = settings.STUDIO_URL + self.request.path
        return super().encode_cursor(cursor)

    def decode_cursor(self, request: Any) -> Any:
        cursor = super().decode_cursor(request)
        try:
            if cursor and cursor.position is not None:
                self.check_position(str(cursor.position))
        except (ValueError, ValidationError):
            raise NotFound(self.invalid_cursor_message) from None
        return cursor

    def check_position(self, position: str) -> object:
        return UUID(position)


class SizedPages(Pages):
    """A page also ends once its rows' texts, which the view names in `sized_by`, are too long."""

    MOST_CHARACTERS = 4 * 2**20

    def paginate_queryset(self, queryset: Any, request: Any, view: Any = None) -> Any:
        cursor = self.decode_cursor(request)
        order, beyond = ("-id", "id__lt") if cursor and cursor.reverse else ("id", "id__gt")
        ahead = queryset.prefetch_related(None).order_by(order)
        if cursor and cursor.position:
            ahead = ahead.filter(**{beyond: cursor.position})
        lengths = ahead.values_list(*map(Length, view.sized_by))[: self.page_size]
        totals = accumulate(map(sum, lengths))
        self.page_size = max(1, sum(total <= self.MOST_CHARACTERS for total in totals))
        return super().paginate_queryset(queryset, request, view)


class BaseView(GenericAPIView):
    pagination_class = Pages
    permission_classes = ()  # Authentication refuses anyone unknown, and querysets narrow the rest.

    def dispatch(self, *args: Any, **kwargs: Any) -> HttpResponseBase:
        """DRF's objects refer to one another. That would keep each body until a collection."""
        response = super().dispatch(*args, **kwargs)
        if isinstance(response, Response):
            response.render()
            response.renderer_context.clear()  # type: ignore[attr-defined]
        self.request.parser_context.clear()
        del self.request, self.response
        return response


class AgentView(BaseView):
    authentication_classes = (AgentKey,)

    @property
    def caller(self) -> Caller:
        return cast(Caller, self.request.auth)
