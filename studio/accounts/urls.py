from django.contrib.auth import views as django_views
from django.urls import path

from studio.accounts import single_sign_on, views

urlpatterns = [
    path("login/", views.SignIn.as_view(), name="login"),
    path("login/code/", views.enter_code, name="code"),
    path("login/sso/", single_sign_on.begin, name="sso"),
    path("login/sso/callback/", single_sign_on.callback, name="sso-callback"),
    path("account/", views.account, name="account"),
    path("account/password/", views.ChangePassword.as_view(), name="password"),
    path("account/second-factor/", views.add_factor, name="second-factor"),
    path("account/second-factor/remove/", views.remove_factor, name="remove-factor"),
    path("account/second-factor/codes/", views.new_recovery_codes, name="recovery-codes"),
    path("logout/", django_views.LogoutView.as_view(), name="logout"),
    path("invite/<uidb64>/<token>/", views.AcceptInvitation.as_view(), name="invitation"),
]
