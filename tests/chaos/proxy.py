"""A TCP proxy on loopback that spreads connections over its targets, and fails on demand."""

import itertools
import socket
import threading
from contextlib import contextmanager, suppress


class Link:
    """One connection through the proxy. A subclass sees each chunk first, and may hold it back."""

    def __init__(self, proxy, client, server):
        self.proxy = proxy
        self._client = client
        self._server = server

    def on_request(self, chunk):
        pass

    def on_answer(self, chunk):
        self.proxy.passes_answers.wait()

    def run(self):
        answers = _started(self._pump, self._server, self._client, self.on_answer)
        self._pump(self._client, self._server, self.on_request)
        answers.join()

    def cut(self):
        for each in (self._client, self._server):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _pump(self, source, sink, inspect):
        try:
            with suppress(OSError):
                while chunk := source.recv(65_536):
                    inspect(chunk)
                    sink.sendall(chunk)
        finally:
            self.cut()


class Proxy:
    def __init__(self, targets, make_link=Link):
        """`targets` returns those that are up: ports on loopback, or paths of Unix sockets."""
        self.passes_answers = threading.Event()
        self.passes_answers.set()
        self._targets = targets
        self._make_link = make_link
        self._turns = itertools.count()
        self._links = set()
        self._is_refusing = False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        _started(self._accept)
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()

    def cut(self):
        for link in self._links.copy():
            link.cut()

    @contextmanager
    def outage(self):
        self._is_refusing = True
        try:
            self.cut()
            yield
        finally:
            self._is_refusing = False

    @contextmanager
    def losing_answers(self):
        """Requests arrive and take effect, but nobody hears of it. Ends with a cut."""
        self.passes_answers.clear()
        try:
            yield
        finally:
            self.cut()
            self.passes_answers.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                _started(self._serve, self._listener.accept()[0])

    def _serve(self, client):
        with client, suppress(OSError):
            if self._is_refusing or not (targets := self._targets()):
                return
            with _connect(targets[next(self._turns) % len(targets)]) as server:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._links.add(link := self._make_link(self, client, server))
                link.run()
                self._links.remove(link)


def _connect(target):
    if isinstance(target, int):
        server = socket.create_connection(("127.0.0.1", target))
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return server
    server = socket.socket(socket.AF_UNIX)
    try:
        server.connect(target)
    except OSError:
        server.close()
        raise
    return server


def _started(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
