from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm, UsernameField

from studio.accounts import identities, throttle
from studio.accounts.models import Person


class SignInForm(AuthenticationForm):
    """Throttled by username, known or not."""

    def clean(self) -> dict[str, Any]:
        assert self.request
        username = self.cleaned_data.get("username", "")
        name = f"password {throttle.browser(self.request, username)} {username}"
        throttle.count_attempt(name)
        cleaned = super().clean()
        if self.get_user():
            throttle.forget(name)
        return cleaned

    def confirm_login_allowed(self, user: Person) -> None:
        super().confirm_login_allowed(user)
        if not identities.may_use_password(user):
            raise forms.ValidationError("Your account now uses single sign-on.")


class NewPasswordForm(PasswordChangeForm):
    def clean_old_password(self) -> str:
        throttle.count_attempt(name := f"old password {self.user.pk}")
        password = super().clean_old_password()
        throttle.forget(name)
        return password


class CodeForm(forms.Form):
    code = forms.CharField(
        max_length=40, widget=forms.TextInput({"autocomplete": "one-time-code", "autofocus": True})
    )

    def __init__(self, data: Any, person: Person, is_right: Callable[[str], bool]) -> None:
        super().__init__(data)
        self.throttled_as, self.is_right = f"code {person.pk}", is_right

    def clean_code(self) -> str:
        throttle.count_attempt(self.throttled_as)
        if not self.is_right(code := "".join(self.cleaned_data["code"].split()).lower()):
            raise forms.ValidationError("That code is wrong, or was already used.")
        throttle.forget(self.throttled_as)
        return code


class NewPersonForm(forms.ModelForm):
    """Nobody chooses another person's password. They get an invitation."""

    class Meta:
        model = Person
        fields = ["username", "first_name", "last_name", "email", "is_staff", "groups"]
        field_classes = {"username": UsernameField}

    def clean_username(self) -> str:
        if Person.objects.filter(username__iexact=self.cleaned_data["username"]).exists():
            raise forms.ValidationError("Someone already has that username.")
        return self.cleaned_data["username"]

    def save(self, commit: bool = True) -> Person:
        self.instance.set_unusable_password()
        return super().save(commit)


class PreferencesForm(forms.ModelForm):
    class Meta:
        model = Person
        fields = ["wants_email"]
