"""Recognising a submission, and keeping its answer so that only its own repeat can read it.

An answer can show a new key or start a session. It is encrypted with a key that is worked out from
the request, which Studio does not store.
"""

import base64
import hashlib
import pickle
from typing import Self

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.utils.crypto import salted_hmac

from connectors.lib import jsontext

READABLE_SECONDS = 600


class Seal:
    def __init__(self, request: HttpRequest, press: str) -> None:
        files = [_digest_of(file) for _, files in request.FILES.lists() for file in files]
        sent = jsontext.dumps([press, request.get_full_path(), list(request.POST.lists()), files])
        both = salted_hmac(__name__, sent, algorithm="sha512").digest()
        self.digest = both[:32].hex()
        self._cipher = Fernet(base64.urlsafe_b64encode(both[32:]))
        self._session = request.COOKIES.get(settings.SESSION_COOKIE_NAME)

    @classmethod
    def of(cls, request: HttpRequest) -> Self | None:
        """None for a request that no button made, such as a page's poll."""
        if request.method != "POST":
            return None
        if "HX-Request" in request.headers:  # Its page stays, so `forms.js` names each press.
            press = request.headers.get("Studio-Press")
        else:  # Django writes the token differently each time that it draws a page.
            press = request.POST.get("csrfmiddlewaretoken")
        return cls(request, press) if press else None

    def close(self, answer: HttpResponseBase) -> str:
        sessions = [self._session]
        if begun := answer.cookies.get(settings.SESSION_COOKIE_NAME):
            sessions.append(begun.value)
        return self._cipher.encrypt(pickle.dumps((sessions, answer))).decode()

    def open(self, sealed: str) -> HttpResponseBase | None:
        """None if it is old, or the browser has signed out or changed hands since."""
        try:
            sessions, answer = pickle.loads(self._cipher.decrypt(sealed, READABLE_SECONDS))
        except InvalidToken:
            return None
        return answer if self._session in sessions else None


def _digest_of(upload: UploadedFile) -> str:
    digest = hashlib.sha256()
    for chunk in upload.chunks():
        digest.update(chunk)
    upload.seek(0)  # For the view.
    return digest.hexdigest()
