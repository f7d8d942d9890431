"""Signing in with a password and a code, and a person's own account."""

import base64
from functools import partial
from typing import Any

import pyotp
from csp.decorators import csp_replace
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, PasswordChangeView, PasswordResetConfirmView
from django.contrib.messages.views import SuccessMessageMixin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.crypto import salted_hmac
from django.utils.safestring import mark_safe
from django.views.generic.edit import FormMixin

from connectors.audit import log
from connectors.lib.people import person_of
from studio.accounts import actions, identities, second_factor, throttle
from studio.accounts.forms import CodeForm, NewPasswordForm, PreferencesForm, SignInForm
from studio.accounts.models import Person, SecondFactor


class RemembersBrowser(FormMixin):
    request: HttpRequest

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        assert isinstance(self.request.user, Person)
        throttle.remember_browser(response, self.request.user)
        return response


class SignIn(RemembersBrowser, LoginView):
    template_name = "accounts/login.html"
    form_class = SignInForm
    extra_context = {"has_provider": bool(settings.STUDIO_OIDC_ISSUER)}


class AcceptInvitation(RemembersBrowser, PasswordResetConfirmView):
    template_name = "accounts/invitation.html"
    post_reset_login = True
    success_url = reverse_lazy("inbox")

    def get_user(self, uidb64: str) -> Person | None:
        """The link may be from before they were linked to the provider or deactivated."""
        person = super().get_user(uidb64)
        is_usable = isinstance(person, Person) and not actions.objection_to_password(person)
        return person if is_usable else None


class ChangePassword(RemembersBrowser, SuccessMessageMixin, PasswordChangeView):
    template_name = "accounts/password.html"
    form_class = NewPasswordForm
    success_url = reverse_lazy("account")
    success_message = "Your password is changed."


@login_required
@csp_replace({"form-action": None})  # Linking an account redirects to the provider.
def account(request: HttpRequest) -> HttpResponse:
    form = PreferencesForm(
        request.POST if request.method == "POST" else None, instance=request.user
    )
    if form.is_valid():
        form.instance.save(update_fields=form.Meta.fields)
        messages.success(request, "Saved.")
        return redirect("account")
    context = {
        "form": form,
        "sends_email": bool(settings.STUDIO_EMAIL_URL),
        "has_provider": bool(settings.STUDIO_OIDC_ISSUER),
        "may_use_password": identities.may_use_password(form.instance),
        "is_linked": identities.is_linked(form.instance),
        "factor": _factor(request),
        "mcp_url": f"{settings.STUDIO_URL}/mcp",
    }
    return render(request, "accounts/account.html", context)


@login_required
def enter_code(request: HttpRequest) -> HttpResponse:
    onward = LoginView(request=request).get_success_url()
    factor = _factor(request)
    if factor is None or request.session.get(second_factor.PASSED) == str(factor.pk):
        return redirect(onward)
    form = _code_form(request)
    if form.is_valid():
        _note_passed(request, factor)
        log.record("signed in", factor.person)
        return redirect(onward)
    return render(request, "accounts/code.html", {"form": form})


@login_required
def remove_factor(request: HttpRequest) -> HttpResponse:
    if _factor(request) is None:
        return _to_account(request, "You have no second factor.")
    if (form := _code_form(request)).is_valid():
        second_factor.remove(person_of(request))
        return _to_account(request, "Your second factor is removed.")
    return render(request, "accounts/remove_factor.html", {"form": form})


@login_required
def new_recovery_codes(request: HttpRequest) -> HttpResponse:
    if _factor(request) is None:
        return _to_account(request, "You have no second factor.")
    if (form := _code_form(request)).is_valid():
        return _show_codes(request, second_factor.replace_recovery_codes(person_of(request)))
    return render(request, "accounts/new_codes.html", {"form": form})


@login_required
def add_factor(request: HttpRequest) -> HttpResponse:
    if _factor(request):
        return _to_account(request, "You already have a second factor.")
    import segno

    # Worked out from the session's key, so that it is stored nowhere until it is confirmed.
    seed = salted_hmac(__name__, request.session.session_key or "", algorithm="sha256").digest()
    secret = base64.b32encode(seed[:20]).decode()
    step_of = partial(second_factor.step_of, secret)
    form = CodeForm(request.POST or None, person_of(request), lambda code: bool(step_of(code)))
    if form.is_valid():
        factor, codes = second_factor.add(
            person_of(request), secret, step_of(form.cleaned_data["code"])
        )
        _note_passed(request, factor)
        return _show_codes(request, codes)
    uri = pyotp.TOTP(secret).provisioning_uri(
        request.user.get_username(), issuer_name="Connector Studio"
    )
    picture = segno.make(uri).svg_inline(scale=4, light="#fff", title="QR code")
    context = {
        "form": form,
        "secret": secret,
        "picture": mark_safe(picture),
        "is_required": second_factor.is_required(person_of(request)),
    }
    return render(request, "accounts/add_factor.html", context)


def _factor(request: HttpRequest) -> SecondFactor | None:
    return SecondFactor.objects.filter(person=request.user.pk).first()


def _to_account(request: HttpRequest, message: str) -> HttpResponse:
    messages.info(request, message)
    return redirect("account")


def _show_codes(request: HttpRequest, codes: list[str]) -> HttpResponse:
    onward = LoginView(request=request, next_page="account").get_success_url()
    return render(request, "accounts/recovery.html", {"codes": "\n".join(codes), "next": onward})


def _code_form(request: HttpRequest) -> CodeForm:
    return CodeForm(
        request.POST or None,
        person_of(request),
        partial(second_factor.use_code, person_of(request)),
    )


def _note_passed(request: HttpRequest, factor: SecondFactor) -> None:
    request.session.cycle_key()
    request.session[second_factor.PASSED] = str(factor.pk)
