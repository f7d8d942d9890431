import socket
import time

_given = set()


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port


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
