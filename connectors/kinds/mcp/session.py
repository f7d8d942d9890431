"""What a client has to remember in order to go on where it left off with a server."""

import json
import secrets
from dataclasses import dataclass, field
from http.cookiejar import Cookie
from typing import TYPE_CHECKING, Any, Self

import httpx

if TYPE_CHECKING:
    from connectors.kinds.mcp.sse import Stream


@dataclass(eq=False, repr=False)
class Session:
    revision: str = ""
    id: str = ""  # The server's name for it.
    cookies: httpx.Cookies = field(default_factory=httpx.Cookies)
    has_new_cookies: bool = False  # Since it was last stored.
    is_forgotten: bool = False  # The server has said so in answer to a harmless request.
    # For SSE: the stream that brings the answers, and where the server wants requests posted.
    stream: "Stream | None" = None
    endpoint: httpx.URL | None = None
    # As on its `ServerSession` row, once it has one.
    opening: str = ""
    generation: int = 0

    @property
    def has_state(self) -> bool:
        """Whether the server can tell this session from another."""
        return bool(self.id or self.stream or self.cookies)

    def add_cookies(self, request: httpx.Request) -> None:
        if self.cookies:
            self.cookies.set_cookie_header(request)

    def take_cookies(self, response: httpx.Response) -> None:
        if "set-cookie" in response.headers:
            before = self._cookie_fields()
            self.cookies.extract_cookies(response)
            self.has_new_cookies |= self._cookie_fields() != before

    def for_storing(self) -> dict[str, str]:
        self.opening = self.opening or secrets.token_hex(16)
        self.has_new_cookies = False
        cookies = json.dumps(self._cookie_fields())
        return {"revision": self.revision, "id": self.id, "cookies": cookies}

    @classmethod
    def from_stored(cls, values: dict[str, str], opening: str, generation: int) -> Self:
        session = cls(values["revision"], values["id"], opening=opening, generation=generation)
        for fields in json.loads(values["cookies"]):
            session.cookies.jar.set_cookie(Cookie(**fields, rest={}))
        return session

    def _cookie_fields(self) -> list[dict[str, Any]]:
        return [
            {name: value for name, value in vars(cookie).items() if not name.startswith("_")}
            for cookie in self.cookies.jar
        ]
