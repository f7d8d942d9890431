"""Django reads its formats from here. The zone is named, since it may not be the reader's."""

DATETIME_FORMAT = "j M Y, H:i T"
