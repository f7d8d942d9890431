"""Running the `studio` command for real."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.ports import eventually

STUDIO = [sys.executable, "-m", "studio"]


def environment(**changes):
    merged = os.environ | {name: str(value or "") for name, value in changes.items()}
    del merged["DJANGO_ALLOW_ASYNC_UNSAFE"]
    return merged


def apart(home, **changes):
    """Settings for a Studio that shares nothing with the other tests."""
    return {"STUDIO_HOME": home, "STUDIO_URL": "", "DATABASE_URL": "", "REDIS_URL": "", **changes}


def command(*arguments, stdin=None, program=STUDIO, **settings):
    return subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        env=environment(**settings),
        cwd=tempfile.gettempdir(),
        capture_output=True,
        text=True,
    )


class Process:
    def __init__(self, *arguments, program=STUDIO, **settings):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = self._folder.name
        self._log = Path(self.folder, "log")
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*program, *map(str, arguments)],
                env=environment(**settings),
                cwd=self.folder,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, text):
        eventually(lambda: text in self.output or self.popen.poll() is not None, 60)
        assert text in self.output, self.output
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.popen.terminate()
        try:
            self.popen.wait(30)
        finally:
            self.popen.kill()
