from django.conf import settings
from django.db import models


class LibraryEntry(models.Model):
    """A connector version that was published for others to copy. It holds no secret."""

    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    version = models.PositiveIntegerField()
    document = models.TextField()  # The file, as it is downloaded.
    published_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    published_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name_plural = "Library"
        ordering = ["name", "-version"]
        default_permissions = ("add", "view", "delete")

    def __str__(self) -> str:
        return f"{self.name} v{self.version}"
