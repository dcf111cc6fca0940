"""The program in which a custom hook runs. It has no connection to PostgreSQL: its `database`
asks the command service, which keeps the changes until the hook has returned."""

from __future__ import annotations

import pkgutil
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from treering._server.runtime.child_process import connect_to_parent
from treering._server.runtime.loading import explain
from treering.errors import InvalidArgumentException
from treering.flows import Database
from treering.logs import configure_logging

RETURNED, RAISED, ASKS, READY = "returned", "raised", "asks", "ready"


class _RemoteDatabase:
    def __init__(self, service: Connection) -> None:
        self._service = service
        self._lock = threading.Lock()

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_") or not hasattr(Database, method):
            raise AttributeError(f"`database` has no method {method!r}.")

        def ask(*arguments: Any, **named: Any) -> Any:
            with self._lock:
                self._service.send((ASKS, (method, arguments, named)))
                kind, answer = self._service.recv()
            if kind == RAISED:
                raise InvalidArgumentException(f"database.{method}: {answer}")
            return answer

        return ask


def main() -> None:
    service = connect_to_parent()
    reference = service.recv()
    service.send((READY, None))
    while True:
        content, arguments, takes = service.recv()
        own = {"database": _RemoteDatabase(service)} | arguments | {"content": content}
        try:
            pkgutil.resolve_name(reference)(**{name: own[name] for name in takes})
            service.send((RETURNED, content))
        except (Exception, SystemExit) as error:
            service.send((RAISED, explain(error)))


if __name__ == "__main__":
    configure_logging()
    main()
