from django.conf import settings
from django.contrib.auth import views as django_views
from django.urls import path, reverse_lazy

from studio.accounts import single_sign_on, views
from studio.accounts.forms import SignInForm

urlpatterns = [
    path(
        "login/",
        django_views.LoginView.as_view(
            template_name="accounts/login.html",
            form_class=SignInForm,
            extra_context={"has_provider": bool(settings.STUDIO_OIDC_ISSUER)},
        ),
        name="login",
    ),
    path("login/code/", views.enter_code, name="code"),
    path("login/sso/", single_sign_on.begin, name="sso"),
    path("login/sso/callback/", single_sign_on.callback, name="sso-callback"),
    path("account/", views.account, name="account"),
    path("account/second-factor/", views.manage_factor, name="second-factor"),
    path("account/clients/<int:key_id>/disconnect/", views.disconnect, name="disconnect-client"),
    path("logout/", django_views.LogoutView.as_view(), name="logout"),
    path(
        "invite/<uidb64>/<token>/",
        django_views.PasswordResetConfirmView.as_view(
            template_name="accounts/invitation.html",
            post_reset_login=True,
            success_url=reverse_lazy("inbox"),
        ),
        name="invitation",
    ),
]
