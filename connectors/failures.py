"""Why a server could not be used, in words for an agent and words for staff."""

from dataclasses import dataclass

from django.conf import settings

from connectors.lib import text

# The server would not take the credential, or may not have: some answer a wrong key with 403.
TURNED_AWAY = ("credentials_rejected", "access_refused")
# Failures of the connector, as opposed to those of one call.
OF_THE_CONNECTOR = {
    *("address_refused", "certificate_untrusted", "client_rejected", "credentials_rejected"),
    *("needs_credential", "no_token", "not_mcp", "redirect", "role_not_assumed", "unreachable"),
    "server_error",
}
LABELS = {  # For the codes that do not read as words.
    "certificate_untrusted": "Certificate not trusted",
    "needs_credential": "Needs a credential",
    "no_document": "Document not usable",
    "no_token": "No token issued",
    "not_connected": "Needs an account",
    "not_mcp": "Not an MCP server",
    "oauth_unavailable": "No sign-in provider",
    "redirect": "Address has moved",
    "result_too_large": "Answer too large",
    "timeout": "Timed out",
    "tool_error": "Call refused",
}


def label(code: str) -> str:
    return LABELS.get(code) or code.replace("_", " ").capitalize()


class Failure(Exception):
    """`message` is safe for an agent. `detail` is for staff and may name hosts and addresses.

    `unanswered` means that the request may have run although no answer came.
    """

    def __init__(
        self, code: str, message: str, detail: str = "", *, unanswered: bool = False
    ) -> None:
        super().__init__(code)
        self.code, self.message, self.detail = code, message, detail or message
        self.unanswered = unanswered

    def unsent(self) -> "Failure":
        """The same, for a request that was waiting behind the one that failed."""
        kind = ServerAway if isinstance(self, ServerAway) else Failure
        return kind(self.code, self.message, self.detail)


class ServerAway(Failure):
    """Something in front of the server answered in its place."""


@dataclass(frozen=True)
class Advice:
    """What a sign-in method has to say when a server turns it away."""

    rejected: str  # For staff, after a 401.
    refused: str = ""  # For staff, after a 403.
    personal: bool = False


def for_status(status: int, advice: Advice) -> Failure:
    """The failure for an HTTP answer that carries no MCP message."""
    if status == 401:
        message = "The server rejected Studio's credentials; staff need to update them."
        if advice.personal:
            message = (
                f"The server rejected the person's sign-in. Connect again at {_connections()}."
            )
        detail = f"The server rejected the credentials (HTTP 401). {advice.rejected}"
        return Failure("credentials_rejected", message, detail)
    if status == 403:
        message = (
            "The server refused access (HTTP 403). Either the credentials are wrong, "
            "or access has to be granted on the server's side."
        )
        return Failure("access_refused", message, f"{message} {advice.refused}".strip())
    if 300 <= status < 400:
        return Failure(
            "redirect",
            "The server has moved; staff need to update its address.",
            f"The server answered with a redirect (HTTP {status}), which Studio never follows. "
            "Enter the final address; it may differ only by a trailing slash or by https.",
        )
    if status == 429:
        return Failure("server_busy", "The server is limiting requests (HTTP 429). Try later.")
    if status >= 500:
        # A gateway in front of the server gave up. The server itself may have done the work.
        unanswered = status in (502, 504)
        kind = ServerAway if status in (502, 503, 504) else Failure
        return kind("server_error", f"The server failed (HTTP {status}).", unanswered=unanswered)
    return not_mcp(status)


def not_mcp(status: int, *, unanswered: bool = False) -> Failure:
    message = f"Something answered (HTTP {status}), but not in MCP."
    detail = f"{message} Check the path, such as /mcp, and the transport."
    return Failure("not_mcp", message, detail, unanswered=unanswered)


def unreachable(host: str, cause: str) -> Failure:
    return Failure(
        "unreachable", "The server could not be reached.", f"Could not reach {host}: {cause}."
    )


def connection_broke(host: str) -> Failure:
    return Failure(
        "unreachable",
        "The connection broke before the server answered.",
        f"The connection to {host} broke before it answered.",
        unanswered=True,
    )


def timeout(seconds: float, *, unanswered: bool) -> Failure:
    message = f"The server did not answer within {seconds:g} s."
    return Failure("timeout", message, unanswered=unanswered)


def certificate_untrusted(host: str, cause: str) -> Failure:
    return Failure(
        "certificate_untrusted",
        "The server's certificate is not trusted.",
        f"The certificate of {host} is not trusted: {cause}. If a private authority issued it, "
        "an administrator can add that under Network, Trusted certificate authorities.",
    )


def address_refused(host: str, address: str, reason: str) -> Failure:
    where = host if host == address else f"{host} at {address}"
    return Failure(
        "address_refused",
        "The network rules do not allow the server's address.",
        f"Studio will not connect to {where}: {reason}.",
    )


def blocked_by_policy(reason: str) -> Failure:
    return Failure(
        "blocked_by_policy", f"The organisation's policy blocks this connector: {reason}"
    )


def needs_credential(cause: str) -> Failure:
    return Failure(
        "needs_credential",
        "The connector has no usable credential; staff need to add one.",
        f"{cause} Enter the credential under Sign-in on the connector's page.",
    )


def result_too_large() -> Failure:
    limit = text.size(settings.STUDIO_MAX_RESULT_BYTES)
    return Failure("result_too_large", f"The answer is over the limit of {limit}. Ask for less.")


def stream_overflowed() -> Failure:
    limit = text.size(settings.STUDIO_MAX_RESULT_BYTES)
    message = f"An answer over {limit}, to this call or another, ended the server's shared stream."
    return Failure("result_too_large", message, unanswered=True)


def not_connected(*, for_nobody: bool = False) -> Failure:
    if for_nobody:
        message = "This connector uses each person's own account, and this run is for nobody."
        return Failure(
            "not_connected",
            f"{message} Use a key for a person who has connected at {_connections()}.",
        )
    message = "The person has no account or key connected for this."
    return Failure("not_connected", f"{message} They can connect at {_connections()}.")


def nobody_connected() -> Failure:
    said = "Its tools are listed once someone has connected a working account or key"
    return Failure("not_connected", f"{said} at {_connections()}.", f"{said} under Connections.")


def _connections() -> str:
    return f"{settings.STUDIO_URL}/connections/"
