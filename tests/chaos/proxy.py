"""A TCP proxy on loopback that spreads connections over its targets, and fails on demand."""

import ctypes
import itertools
import socket
import struct
import sys
import threading
from contextlib import contextmanager, suppress

_SO_ATTACH_FILTER = 26
# A socket filter of one instruction: keep no byte of any packet.
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))


class Link:
    """One connection through the proxy. A subclass sees each chunk first, and may hold it back."""

    def __init__(self, proxy, target, client, server):
        self.proxy = proxy
        self.target = target
        self._client = client
        self._server = server
        self._is_silent = False
        self._is_cut = threading.Event()

    def on_request(self, chunk):
        pass

    def on_answer(self, chunk):
        self.proxy.passes_answers.wait()

    def run(self):
        answers = _started(self._pump, self._server, self._client, self.on_answer)
        self._pump(self._client, self._server, self.on_request)
        answers.join()
        # Closing the socket would tell the client.
        self._is_cut.wait()

    def cut(self):
        for each in (self._client, self._server):
            _shut(each)
        self._is_cut.set()

    def fall_silent(self):
        """As when a host is gone: the kernel neither acknowledges nor resets. Only Linux can."""
        if sys.platform != "linux":
            return self.cut()
        self._is_silent = True
        with suppress(OSError):
            program = struct.pack("HP", 1, ctypes.addressof(_DROP_ALL))
            self._client.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
        return _shut(self._server)

    def _pump(self, source, sink, inspect):
        try:
            with suppress(OSError):
                while chunk := source.recv(65_536):
                    inspect(chunk)
                    sink.sendall(chunk)
        finally:
            if not self._is_silent:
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
        self.close()

    def close(self):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def cut(self):
        for link in self._links.copy():
            link.cut()

    def fall_silent(self):
        for link in self._links.copy():
            link.fall_silent()

    @contextmanager
    def outage(self):
        self._is_refusing = True
        try:
            self.cut()
            yield
        finally:
            self._is_refusing = False

    @contextmanager
    def only_to(self, target):
        usual, self._targets = self._targets, lambda: [target]
        try:
            for link in self._links.copy():
                if link.target != target:
                    link.cut()
            yield
        finally:
            self._targets = usual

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
            with _connect(target := targets[next(self._turns) % len(targets)]) as server:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._links.add(link := self._make_link(self, target, client, server))
                # A cut that came in between has missed this link.
                if target in self._targets():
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


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _started(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
