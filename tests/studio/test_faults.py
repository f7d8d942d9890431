"""Writes go on while things die. FAULT_WRITES=10000 is the long run. -s prints the figures."""

import os
import random
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle

import pytest

from tests.support import callers
from tests.support.callers import insist
from tests.support.deployment import Deployment
from tests.support.ports import eventually
from tests.support.upstream import text, tool

WRITES = int(os.environ.get("FAULT_WRITES", "200"))
pytestmark = [pytest.mark.once, pytest.mark.timeout(300 + WRITES // 4)]
# Callers with the same word share a key.
CALLERS = [
    *[(callers.RestCaller, key) for key in ("rest", "other rest")],
    *[(callers.SessionCaller, "shared")] * 2,
    (callers.ReconnectingCaller, "reconnects"),
    (callers.RunCaller, "shared"),
    (callers.KeyCaller, "key"),
    (callers.OneCallCaller, "one call"),
]


class Books:
    """What the callers meant, what a person allowed, and what arrived, by a write's arguments."""

    def __init__(self):
        self.made, self.allowed = defaultdict(list), defaultdict(set)
        self.arrived, self.unapproved = Counter(), []
        self.sessions = defaultdict(set)  # Of each conversation.
        self.count = 0

    def arrive(self, request, message):
        arguments = message["params"]["arguments"]
        self.arrived[write := tuple(arguments.values())] += 1
        if arguments["plan"] != "free" and self.arrived[write] > len(self.allowed[write]):
            self.unapproved.append(write)
        self.sessions[arguments["caller"], arguments["conversation"]].add(
            request.headers["Mcp-Session-Id"]
        )
        return text(f"Arrival {self.arrived[write]}")


def keep_writing(books, position, caller):
    """On, off and on again, so that a write which is wrongly joined is missed."""
    chance = random.Random(position)
    for number in range(WRITES // len(CALLERS)):
        if number % 150 == 0:
            caller.start_conversation()
        if number % 3 == 0:
            [plan] = chance.choices(["free", "allow", "deny"], [2, 2, 1])
        arguments = {
            "caller": position,
            "conversation": caller.conversation,
            "round": number // 3,
            "set": "off" if number % 3 == 1 else "on",
            "plan": plan,
        }
        made = caller.write(number, "crm__free" if plan == "free" else "crm__write", arguments)
        books.made[tuple(arguments.values())].append(made)
        books.count += 1


def decide_waiting(books, people):
    waiting = insist(people, lambda api: api.get("approvals").raise_for_status())
    for approval in waiting.json()["results"]:
        if (plan := approval["arguments"]["plan"]) == "allow":
            books.allowed[tuple(approval["arguments"].values())].add(approval["id"])
        insist(
            people, lambda api, a=approval, p=plan: api.decide({"approval": a}, p).status_code < 500
        )


@pytest.mark.parametrize("embedded", [True, False], ids=["embedded", "separate"])
@pytest.mark.outside
def test_no_write_is_repeated_swallowed_unapproved_or_in_a_wrong_session(tmp_path, host, embedded):
    books, server = Books(), host.add(legacy=True)
    server.tools.append(tool("free", read_only=False))
    server.on["tools/call"] = books.arrive
    crm = {"slug": "crm", "url": server.url, "timeout": 5, "tools": {"free": {"ask": False}}}
    agent = {"slug": "agent", "connectors": ["crm"], "approvers": ["ana"], "rate_limit": 0}

    with ExitStack() as stack, ThreadPoolExecutor(len(CALLERS) + 1) as pool:
        it = Deployment(stack, tmp_path, embedded=embedded, STUDIO_HOLD_SECONDS=2)
        it.apply(people=[{"username": "ana"}], connectors=[crm], agents=[agent])
        keys = {word: it.apis("key", "agent") for word in dict.fromkeys(w for _, w in CALLERS)}
        people = cycle(it.apis("token", "ana"))
        it.start()
        writers = [kind(keys[word]) for kind, word in CALLERS]
        writing = [pool.submit(keep_writing, books, *each) for each in enumerate(writers)]

        def have_finished():
            return all(future.done() for future in writing)

        def keep_deciding():
            eventually(lambda: decide_waiting(books, people) or have_finished(), WRITES + 300)
            decide_waiting(books, people)

        deciding, faults = pool.submit(keep_deciding), 0
        between_faults = min(150, WRITES // (len(it.faults) + 3))
        for fault in cycle(random.Random(6).sample(it.faults, len(it.faults))):
            due = books.count + between_faults
            eventually(lambda due=due: books.count >= due or have_finished(), 300)
            if have_finished():
                break
            fault()
            faults += 1
        for future in (*writing, deciding):
            future.result()

        def outcome(made):
            """Its status, and which arrival it was if it succeeded."""
            if made.text:
                return "succeeded", made.text
            path, apis = f"calls/{made.id}?wait=60", cycle(keys["rest"])
            call = insist(apis, lambda api: api.get(path).raise_for_status()).json()
            if call["status"] == "succeeded":
                return "succeeded", call["result"]["content"][0]["text"]
            return call["error"]["code"], None

        outcomes = {write: list(map(outcome, made)) for write, made in books.made.items()}

    totals = Counter(status for each in outcomes.values() for status, _ in each)
    joined = sum(made.joined for each in books.made.values() for made in each)
    print(f"{faults} faults, {books.arrived.total()} arrivals, {joined} joined, {totals}")
    assert (faults > 1, books.unapproved) == (True, [])
    for write, each in outcomes.items():
        counts, ids = (
            Counter(status for status, _ in each),
            [m.id for m in books.made[write] if m.id],
        )
        # "unavailable": the database died before the session could be read, and nothing was sent.
        expected = (
            {"denied"} if "deny" in write else {"succeeded", "outcome_unknown", "unavailable"}
        )
        assert counts.keys() <= expected, (write, each)
        assert books.arrived[write] <= counts["succeeded"] + counts["outcome_unknown"], write
        assert len({said for _, said in each if said}) == counts["succeeded"], (write, each)
        assert (len(set(ids)), len(books.allowed[write]) <= len(each)) == (len(ids), True), write
    lasting = [used for (_, name), used in books.sessions.items() if name is not None]
    assert {len(used) for used in lasting} == {1}
    assert len(set().union(*books.sessions.values())) == sum(map(len, books.sessions.values()))
    assert totals["succeeded"] > WRITES / 2
