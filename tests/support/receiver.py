from aiohttp import web

from tests.support.world import World


class Receiver:
    """A webhook's other end."""

    def __init__(self, url):
        self.url, self.requests = url, []
        self.answer = lambda request: web.Response(text="Ticket 7")

    async def handle(self, request):
        self.requests.append((request, await request.read()))
        answer = self.answer(request)
        return answer if isinstance(answer, web.StreamResponse) else await answer


class WebhookWorld(World):
    def __init__(self, receiver, **options):
        parameters = [{"name": "email", "required": True}, {"name": "extra", "type": "object"}]
        defaults = {"description": "Escalates.", "parameters": parameters, "ask": False}
        super().__init__(receiver, kind="webhook", **defaults | options)

    def name(self, tool):
        return self.slug

    def send(self, email="a@example.com", **more):
        return self.call("", {"email": email}, **more)
