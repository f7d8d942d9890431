from collections.abc import Callable
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from studio.accounts import second_factor
from studio.accounts.models import SecondFactor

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


def require_second_factor(get_response: View) -> View:
    """Until it is given, a session opens no page, however it began and in the admin too."""
    exempt = {reverse(name) for name in ("login", "logout", "code")}

    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.user.is_authenticated or request.path in exempt:
            return get_response(request)
        factor = (
            SecondFactor.objects.filter(person=request.user.pk).values_list("pk", flat=True).first()
        )
        step = None
        if factor and request.session.get(second_factor.PASSED) != str(factor):
            step = reverse("code")
        elif not factor and second_factor.is_required(request.user):
            step = reverse("second-factor")
        if step is None or step == request.path:
            return get_response(request)
        if page := request.headers.get("HX-Current-URL"):
            return HttpResponseClientRedirect(redirect_to_login(urlsplit(page).path, step).url)
        return redirect_to_login(request.get_full_path(), step)

    return middleware
