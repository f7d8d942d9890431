"""Agents that go on writing while Studio fails, each repeating a call as the manual says to."""

from collections import namedtuple
from contextlib import suppress
from itertools import cycle

import httpx

from tests.support.mcp import Mcp, text_of
from tests.support.ports import eventually

# A call that ended within its request has its text. Any other has its id, to look up later.
Made = namedtuple("Made", "text id joined", defaults=[None, None, False])


def insist(apis, request):
    """The same request again, at each web process in turn, until one of them answers it."""

    def answer():
        try:
            return request(next(apis))
        except httpx.TransportError:
            return None
        except httpx.HTTPStatusError as error:
            assert error.response.status_code >= 500, error.response.text
            return None

    return eventually(answer, 120)


class RestCaller:
    def __init__(self, apis):
        self.apis, self.conversation = cycle(apis), 0

    def start_conversation(self):
        """Only a named run has a limit."""

    def write(self, number, name, arguments):
        once = {"Idempotency-Key": f"{id(self)}-{number}"}
        call = insist(
            self.apis, lambda api: api.call(name, arguments, once, wait=0).raise_for_status()
        )
        return Made(id=call.json()["id"])


class KeyCaller(RestCaller):
    """Revision 2026-07-28, so its conversation is its key."""

    headers = {}

    def write(self, number, name, arguments):
        params, self.waiting_id = {"name": name, "arguments": arguments}, None
        for _ in range(2):  # Told twice that it is still waiting, it goes on to its next write.
            result = insist(self.apis, lambda api: self.send(api, params)).json()["result"]
            about = result.get("_meta", {}).get("connector-studio/call", {})
            self.waiting_id = about["id"] if about.get("code") == "still_waiting" else None
            if not self.waiting_id:
                break
        text = None if result.get("isError") or self.waiting_id else text_of(result)
        return Made(text, about.get("id"), about.get("joined", False))

    def send(self, api, params):
        return Mcp(api).post("tools/call", params, self.headers).raise_for_status()


class RunCaller(KeyCaller):
    def start_conversation(self):
        run = insist(self.apis, lambda api: api.post("runs", {}).raise_for_status())
        self.headers = {"Studio-Run": run.json()["id"]}
        self.conversation += 1


class SessionCaller(KeyCaller):
    client = None

    def send(self, api, params):
        self.client = self.client or Mcp(api, modern=False)
        self.client.url = f"{api.url}/mcp"
        return self.client.post("tools/call", params).raise_for_status()


class ReconnectingCaller(SessionCaller):
    """As with the official Python client, its session does not outlive a broken connection."""

    def __init__(self, apis):
        super().__init__(apis)
        self.conversation = None  # It has many.

    def send(self, api, params):
        # A new session joins only a call whose request was cut off, and its repeat may not have
        # arrived. So once it knows the call's id, it fetches that.
        if self.waiting_id and self.client is None:
            params = {"name": "studio__wait_for_call", "arguments": {"id": self.waiting_id}}
        try:
            return super().send(api, params)
        except httpx.TransportError:
            self.client = None
            raise


class OneCallCaller(KeyCaller):
    """Opens a session for each call, and cannot close it while Studio is down."""

    def __init__(self, apis):
        super().__init__(apis)
        self.conversation = None  # Each call has its own.

    def send(self, api, params):
        client = Mcp(api, modern=False)
        try:
            answer = client.post("tools/call", params).raise_for_status()
        except httpx.HTTPError:
            with suppress(httpx.HTTPError):
                client.close()
            raise
        insist(self.apis, lambda _: client.close().raise_for_status())
        return answer
