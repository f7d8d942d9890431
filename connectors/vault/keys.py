"""The encryption keys. The first encrypts; the others only open what they once encrypted."""

import os
import re
from pathlib import Path

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings


def cipher() -> MultiFernet:
    # Read each time, so that a running process follows a rotation.
    listed = settings.STUDIO_ENCRYPTION_KEY or settings.STUDIO_ENCRYPTION_KEY_FILE.read_text()
    listed = listed.replace("+", "-").replace("/", "_")  # openssl's base64 is not the URL-safe one.
    return MultiFernet([Fernet(key) for key in re.findall(r"[^\s,]+", listed)])


def add_new() -> None:
    path: Path = settings.STUDIO_ENCRYPTION_KEY_FILE
    new = path.with_suffix(".new")
    new.touch(mode=0o600)
    with new.open("w") as file:
        file.write(f"{Fernet.generate_key().decode()}\n{path.read_text().strip()}\n")
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
