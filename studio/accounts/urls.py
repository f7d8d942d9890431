from django.contrib.auth import views
from django.urls import path, reverse_lazy

from studio.accounts.forms import SignInForm

urlpatterns = [
    path(
        "login/",
        views.LoginView.as_view(template_name="accounts/login.html", form_class=SignInForm),
        name="login",
    ),
    path("logout/", views.LogoutView.as_view(), name="logout"),
    path(
        "invite/<uidb64>/<token>/",
        views.PasswordResetConfirmView.as_view(
            template_name="accounts/invitation.html",
            post_reset_login=True,
            success_url=reverse_lazy("inbox"),
        ),
        name="invitation",
    ),
]
