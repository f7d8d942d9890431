from django.db import models


class Secret(models.Model):
    name = models.CharField(primary_key=True, max_length=200)
    ciphertext = models.TextField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name
