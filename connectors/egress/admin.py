from django.contrib import admin

from connectors.egress.models import CertificateAuthority, InternalRange

admin.site.register(InternalRange, list_display=["network", "reason"])
admin.site.register(CertificateAuthority)
