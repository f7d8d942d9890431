import itertools
import os
import socket
import time

# Below the range that the system hands out, and apart for each pytest process.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_ports = itertools.count(20_000 + 1000 * _worker + os.getpid() % 300)


def free_port():
    return next(port for port in _ports if not is_listening(port))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(check, seconds=20):
    """The first true value of `check`. The limit is only there so that a failure ends."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.03)
    return value


# The only addresses on loopback that the Studio under test may reach.
EXEMPT = {name: free_port() for name in ("mock", "tls", "closed", "outside", "oidc", "moto")}
SMTP = free_port()
