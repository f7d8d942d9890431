"""An OpenAI-compatible model that says what a test has scripted."""

import asyncio
import json

from aiohttp import web


class Model:
    """Each entry of `script` answers one request: a text, a list of (tool, arguments), or a
    response. A text stops at "|" until `may_finish` is set."""

    def __init__(self):
        self.script, self.requests, self.may_finish = [], [], False
        self.finish_reason, self.numbers_calls = "tool_calls", True

    async def handle(self, request):
        self.requests.append(await request.json())
        answer = self.script.pop(0)
        if isinstance(answer, web.Response):
            return answer
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)

        async def send(delta, finish_reason=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
            await stream.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

        if isinstance(answer, str):
            first, *rest = answer.split("|")
            await send({"content": first})
            while rest and not self.may_finish:
                await asyncio.sleep(0.02)
            await send({"content": "".join(rest)}, "stop")
        else:
            for index, (name, arguments) in enumerate(answer):
                for part in (
                    {"name": name},
                    {"arguments": arguments[:3]},
                    {"arguments": arguments[3:]},
                ):
                    await send(
                        {
                            "tool_calls": [
                                {"index": index if self.numbers_calls else None, "function": part}
                            ]
                        }
                    )
            await send({}, self.finish_reason)
        await stream.write(b"data: [DONE]\n\n")
        return stream
