from collections.abc import Callable
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django_htmx.http import HttpResponseClientRedirect

View = Callable[[HttpRequest], HttpResponse]


def sign_in_again(get_response: View) -> View:
    """When a session has ended, leave the page, rather than paste the sign-in form into it."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        page = request.headers.get("HX-Current-URL")
        if page and response.status_code == 302 and not request.user.is_authenticated:
            return HttpResponseClientRedirect(redirect_to_login(urlsplit(page).path).url)
        return response

    return middleware
