"""The Connect protocol by hand, as a program without a library would speak it."""

import json
import struct
from contextlib import contextmanager

import httpx

SCOPE = {"point": {"coordinates": {"language": "en"}}}
VISITORS = {"grants": [{"rights": ["read"], "workspaces": ["live"]}]}
FIND = "QueryService/FindNodeById"


def node(id_, **scope):
    return {"scope": SCOPE | scope, "nodeAggregateId": id_}


def edit(id_, **values):
    command = {"nodeAggregateId": id_, "originDimensionSpacePoint": SCOPE["point"]}
    return {"commands": [{"setNodeProperties": command | {"propertyValues": values}}]}


def reason(response):
    """The status, the code and ErrorInfo's reason."""
    error = response.json()
    (info,) = (x["debug"] for x in error["details"] if x["type"] == "google.rpc.ErrorInfo")
    return response.status_code, error["code"], info["reason"]


class Port:
    def __init__(self, url, token=None, verify=False):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        options = {"verify": verify, "timeout": 60, "trust_env": False}
        self.http = httpx.Client(base_url=f"{url}/", headers=headers, **options)

    def get(self, rpc, message=None, **headers):
        query = {"encoding": "json", "message": json.dumps(message or {})}
        return self.http.get(f"treering.v1.{rpc}", params=query, headers=_dashed(headers))

    def post(self, rpc, message=None, content=None, **headers):
        content = json.dumps(message or {}) if content is None else content
        headers = _dashed({"content_type": "application/json"} | headers)
        return self.http.post(f"treering.v1.{rpc}", content=content, headers=headers)

    @contextmanager
    def stream(self, rpc, message, **headers):
        """Yields the messages, the last of which ends the stream."""
        data = json.dumps(message).encode()
        options = {
            "content": struct.pack(">BI", 0, len(data)) + data,
            "headers": _dashed({"content_type": "application/connect+json"} | headers),
        }
        with self.http.stream("POST", f"treering.v1.{rpc}", **options) as response:
            yield _messages(response)


def _dashed(headers):
    return {name.replace("_", "-"): value for name, value in headers.items()}


def _messages(response):
    buffer = b""
    for chunk in response.iter_bytes():
        buffer += chunk
        while len(buffer) >= 5 and len(buffer) >= (end := 5 + int.from_bytes(buffer[1:5])):
            yield json.loads(buffer[5:end])
            buffer = buffer[end:]
