import ipaddress
import ssl

from django.core.exceptions import ValidationError
from django.db import models


def validate_range(value: str) -> None:
    try:
        ipaddress.ip_network(value)
    except ValueError:
        raise ValidationError("Enter a range by its first address, such as 10.20.0.0/16.") from None


def validate_certificate(value: str) -> None:
    if "PRIVATE KEY" in value:
        raise ValidationError("This holds a private key. Paste only the certificate.")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=value)
    except (ssl.SSLError, TypeError):
        raise ValidationError("Paste a certificate in PEM form, from BEGIN to END.") from None


class InternalRange(models.Model):
    network = models.CharField(
        max_length=50,
        unique=True,
        validators=[validate_range],
        help_text="Such as 10.20.0.0/16. Loopback, link-local and cloud metadata addresses, "
        "and Studio's own, stay refused inside it.",
    )
    reason = models.CharField(max_length=200, blank=True)

    class Meta:
        verbose_name = "approved internal range"

    def __str__(self) -> str:
        return self.network


class CertificateAuthority(models.Model):
    name = models.CharField(max_length=100)
    certificate = models.TextField(validators=[validate_certificate], help_text="In PEM form.")

    class Meta:
        verbose_name = "trusted certificate authority"
        verbose_name_plural = "trusted certificate authorities"

    def __str__(self) -> str:
        return self.name
