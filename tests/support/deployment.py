"""A whole Studio of one test's own, whose processes it may kill."""

import json
from functools import partial

from tests.support import services
from tests.support.ports import free_port
from tests.support.processes import STUDIO, Process, apart, command
from tests.support.world import Api


class Deployment:
    """One process on SQLite, or two of each kind on PostgreSQL and Redis."""

    def __init__(self, stack, home, *, embedded, program=STUDIO, **settings):
        self.program = program
        self.stack, self.settings = stack, apart(home, **settings)
        self.faults, self.running = [], {}
        self.ports = [free_port() for _ in range(1 if embedded else 2)]
        self.roles = [("start", "--port", self.ports[0])]
        if not embedded:
            self.settings["DATABASE_URL"], crash = stack.enter_context(services.postgres())
            self.settings["REDIS_URL"], empty = stack.enter_context(services.redis_server())
            self.faults = [crash, empty]
            self.roles = [("web", "--port", port) for port in self.ports]
            self.roles += [("worker",), ("scheduler",)] * 2
        self.faults += [partial(self.replace, number) for number in range(len(self.roles))]
        self.workers = [n for n, role in enumerate(self.roles) if role[0] in ("worker", "start")]

    def run(self, *arguments, **more):
        done = command(*arguments, **more, **self.settings)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def apply(self, **file):
        self.run("apply", "-", stdin=json.dumps(file))

    def apis(self, *arguments):
        """The credential that this command prints, at each web process."""
        secret = self.run(*arguments)
        return [Api(secret, f"http://127.0.0.1:{port}") for port in self.ports]

    def start(self):
        self.replace(*range(len(self.roles)))

    def kill(self, *numbers):
        for old in (self.running.pop(number) for number in numbers if number in self.running):
            assert old.popen.poll() is None, old.output
            old.popen.kill()
            old.popen.wait()

    def replace(self, *numbers):
        self.kill(*numbers)
        for number in numbers:
            process = Process(*self.roles[number], program=self.program, **self.settings)
            self.running[number] = self.stack.enter_context(process)
        for number in numbers:
            is_web = "--port" in self.roles[number]
            self.running[number].wait_for("is ready" if is_web else "is running")

    def workers_that_ended(self, calls):
        """Needs STUDIO_LOG_LEVEL=info."""
        logs = {number: self.running[number].output for number in self.workers}
        return {number for number, log in logs.items() if any(c["id"] in log for c in calls)}
