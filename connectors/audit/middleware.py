from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

from connectors.audit import log
from connectors.audit.models import Via

View = Callable[[HttpRequest], HttpResponse]


def name_the_actor(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        with log.acting(Via.PAGE, lambda: request.user.get_username() or "(not signed in)"):
            return get_response(request)

    return middleware
