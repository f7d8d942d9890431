from django.contrib import admin

from connectors.audit.history import AuditedAdmin
from connectors.egress.models import CertificateAuthority, InternalRange

admin.site.register(InternalRange, AuditedAdmin, list_display=["network", "reason"])
admin.site.register(CertificateAuthority, AuditedAdmin)
