"""The data folder: the embedded database and the keys that Studio makes for itself."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def folder() -> Path:
    home = Path(os.environ.get("STUDIO_HOME") or "~/.connector-studio").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def kept_value(name: str, generate: Callable[[], str]) -> str:
    """Return the value in a private file, which the first caller generates."""
    path = folder() / name
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as new:
            new.write(generate())
            new.flush()
            os.fsync(new.fileno())
            # A link appears whole or not at all, and loses to a process that got there first.
            with suppress(FileExistsError):
                os.link(new.name, path)
    return path.read_text().strip()


def database_file() -> Path:
    path = folder() / "studio.sqlite3"
    if not path.exists():
        path.touch(mode=0o600)
    return path


def remember_url(url: str) -> None:
    """Note where the server listens, so that other commands print links that work."""
    (folder() / "url").write_text(url)


def remembered_url() -> str:
    path = folder() / "url"
    return path.read_text().strip() if path.exists() else "http://127.0.0.1:8000"
