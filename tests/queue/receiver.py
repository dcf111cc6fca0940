"""An HTTP server on loopback that notes requests, and answers as it is told."""

import base64
import json
import threading
import time
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = b"only for these tests, 0123456789"
SECRET = "whsec_" + base64.b64encode(KEY).decode()


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes
    at: float
    # The caller's, which tells its connections apart.
    port: int

    @property
    def json(self):
        return json.loads(self.body)


class Receiver:
    def __init__(self, tls=None):
        self.requests = []
        # Each is a status and headers. When there are none left, the answer is 204.
        self.answers = deque()
        self.content = b""
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                at, port = time.monotonic(), self.client_address[1]
                request = Received(self.command, self.path, headers, body, at, port)
                status, headers, content = receiver.respond(request)
                self.send_response(status)
                for name, value in (headers | {"content-length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PURGE = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.url = f"https://localhost:{self.port}" if tls else f"http://127.0.0.1:{self.port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def respond(self, request):
        answer = self.answers.popleft() if self.answers else (204, {})
        self.requests.append(request)
        return *answer, b"" if answer[0] == 204 else self.content

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
