"""Writes go on while things die. FAULT_WRITES=10000 is the long run. -s prints the figures."""

import json
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from itertools import cycle

import httpx
import pytest

from tests.support import services
from tests.support.ports import eventually, free_port
from tests.support.processes import Process, apart, command
from tests.support.upstream import tool
from tests.support.world import Api

WRITES = int(os.environ.get("FAULT_WRITES", "200"))
pytestmark = [pytest.mark.once, pytest.mark.timeout(300 + WRITES // 10)]


class Deployment:
    def __init__(self, stack, home, *, embedded):
        self.stack, self.settings, self.faults, self.running = stack, apart(home), [], {}
        self.ports = [free_port() for _ in range(1 if embedded else 2)]
        self.roles = [("start", "--port", self.ports[0])]
        if not embedded:
            self.settings["DATABASE_URL"], crash = stack.enter_context(services.postgres())
            self.settings["REDIS_URL"], empty = stack.enter_context(services.redis_server())
            self.faults = [crash, empty]
            self.roles = [("web", "--port", port) for port in self.ports]
            self.roles += [("worker",), ("scheduler",)] * 2
        self.faults += [partial(self.replace, number) for number in range(len(self.roles))]

    def run(self, *arguments, **more):
        done = command(*arguments, **more, **self.settings)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def replace(self, number):
        if old := self.running.get(number):
            assert old.popen.poll() is None, old.output
            old.popen.kill()
            old.popen.wait()
        role = self.roles[number]
        self.running[number] = self.stack.enter_context(Process(*role, **self.settings))
        self.running[number].wait_for("is ready" if "--port" in role else "is running")


def insist(apis, request):
    """As a careful client would: the same request again, until some process answers it."""
    turns = cycle(apis)

    def answer():
        try:
            response = request(next(turns))
        except httpx.TransportError:
            return None
        return response.status_code < 500 and response

    return eventually(answer, 120)


@pytest.mark.parametrize("embedded", [True, False], ids=["embedded", "separate"])
def test_no_write_is_repeated_lost_or_sent_unapproved(tmp_path, server, embedded):
    chance, allowed, unapproved = random.Random(6), set(), []
    plan = chance.choices(["free", "allow", "deny"], [2, 2, 1], k=WRITES)

    def on_arrival(_, message):
        if plan[n := message["params"]["arguments"]["n"]] != "free" and n not in allowed:
            unapproved.append(n)

    server.tools.append(tool("free", read_only=False))
    server.on["tools/call"] = on_arrival
    crm = {"slug": "crm", "url": server.url, "timeout": 5, "tools": {"free": {"ask": False}}}
    agent = {"slug": "agent", "connectors": ["crm"], "approvers": ["ana"], "rate_limit": 0}
    file = {"people": [{"username": "ana"}], "connectors": [crm], "agents": [agent]}

    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        it = Deployment(stack, tmp_path, embedded=embedded)
        it.run("apply", "-", stdin=json.dumps(file))
        agents, people = (
            [Api(secret, f"http://127.0.0.1:{port}") for port in it.ports]
            for secret in (it.run("key", "agent"), it.run("token", "ana"))
        )
        for number in range(len(it.roles)):
            it.replace(number)

        def write(n):
            name, once = (
                "crm__free" if plan[n] == "free" else "crm__write",
                {"Idempotency-Key": str(n)},
            )
            spread = slice(None, None, 1 if n % 2 else -1)
            call = insist(agents[spread], lambda api: api.call(name, {"n": n}, once, wait=0)).json()
            if plan[n] == "allow":
                allowed.add(n)
            if plan[n] != "free":
                decided = insist(people[spread], lambda api: api.decide(call, plan[n]))
                assert decided.status_code in (200, 409)
            return call["id"]

        # Writes start just before each fault, so that even a short run meets every kind.
        writing, faults = [], 0
        share = max(1, min(150, WRITES // max(3, len(it.faults))))
        for fault in cycle(chance.sample(it.faults, len(it.faults))):
            batch = [pool.submit(write, n) for n in range(WRITES)[len(writing) :][:share]]
            if not batch:
                break
            writing += batch
            batch[chance.randrange(len(batch))].result()
            fault()
            faults += 1
            wait(batch)

        def status_of(call_id):
            return insist(
                agents, lambda api: api.get(f"calls/{call_id}", params={"wait": 60})
            ).json()["status"]

        statuses = list(pool.map(status_of, [future.result() for future in writing]))

    arrivals = Counter(call["arguments"]["n"] for call in server.calls)
    print(f"{faults} faults, {arrivals.total()} arrivals, {Counter(statuses)}")
    assert (max(arrivals.values()), unapproved) == (1, [])
    for n, status in enumerate(statuses):
        possible = (
            {("denied", 0)}
            if plan[n] == "deny"
            else {("succeeded", 1), ("unknown", 0), ("unknown", 1)}
        )
        assert (status, arrivals[n]) in possible, n
    assert statuses.count("succeeded") > WRITES / 2
