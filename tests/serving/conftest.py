import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

import ensemble


@pytest.fixture(scope="session")
def extractor(trained_project):
    return ensemble.load(trained_project / "runs/crf")


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.005)

    return wait


@pytest.fixture(scope="session")
def running(wait_until):
    """Runs a real server on a free port of loopback, and yields a client of it."""
    pytest.importorskip("fastapi")
    pytest.importorskip("uvicorn")
    httpx = pytest.importorskip("httpx")
    from ensemble.serving.limits import Limits
    from ensemble.serving.server import Server, bound_socket, url_of

    @contextmanager
    def run(extract_all, token=None, **limits):
        with bound_socket("127.0.0.1", 0, token) as listener:
            server, url = Server(extract_all, token, Limits(**limits)), url_of(listener)
            thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
            thread.start()
            try:
                wait_until(lambda: server.started)
                with httpx.Client(
                    base_url=url, trust_env=False, timeout=60, verify=False
                ) as client:
                    client.server = server
                    yield client
            finally:
                server.should_exit = True
                thread.join(60)
        assert not thread.is_alive()

    return run


@pytest.fixture(scope="module")
def client(running, extractor):
    with running(extractor.extract_all) as own:
        yield own


@pytest.fixture
def start(running):
    """Starts a server that lasts as long as the test."""
    with ExitStack() as stack:
        yield lambda *given, **options: stack.enter_context(running(*given, **options))
