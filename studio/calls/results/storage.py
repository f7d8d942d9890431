"""Writing to a disk that may be nearly full."""

import errno
import os
import shutil
from pathlib import Path
from typing import Any

from django.core.files.storage import FileSystemStorage
from django.db import connection

# What a large result must leave free, so that the database can go on recording small calls.
KEPT_FREE = 4 * 2**20


class DurableStorage(FileSystemStorage):
    """A file is whole and on disk before the row that names it is, or it is not there at all."""

    def _save(self, name: str, content: Any) -> str:
        Path(self.location).mkdir(parents=True, exist_ok=True)
        if shutil.disk_usage(self.location).free < content.size + KEPT_FREE:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        try:
            name = super()._save(name, content)  # type: ignore[misc]
            with self.open(name) as file:
                os.fsync(file.fileno())
        except OSError:
            self.delete(name)
            raise
        return name


def database_has_room(size: int) -> bool:
    """PostgreSQL's disk cannot be seen from here. A full one stops it from answering."""
    if connection.vendor != "sqlite":
        return True
    return shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free >= size
