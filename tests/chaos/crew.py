"""What all clients of a run share: threads, turns, and calls that are noted in the history."""

import itertools
import random
import threading
import time
import traceback
from contextlib import ExitStack, contextmanager
from functools import partial

from tests.chaos.history import Call, Doubt
from tests.chaos.waiting import AWAY, wait_until
from treering.errors import EventLogMismatch, TreeringError, WorkspaceDoesNotExist

# Less than a long freeze, so that a request is sent again while its first attempt is still open.
CALL_SECONDS = 4
# Writing rests while the workers are further behind. On a slow machine they would never catch up.
_LEAD_SECONDS = 3


class Over(Exception):
    """Ends a client that is still trying when the run is."""


class Crew:
    def __init__(self, cluster, history, seed):
        self.history = history
        self.seed = seed
        self._cluster = cluster
        self._stack = ExitStack()
        self._producers = []
        self._writing = set()
        self._is_paused = False
        self._caught_up_with = time.monotonic()
        self._winding_down = threading.Event()
        self._is_over = threading.Event()

    def __enter__(self):
        self.spawn(self._watch_the_workers, self.client())
        return self

    def __exit__(self, *_):
        self._winding_down.set()
        self._is_over.set()
        self._stack.close()
        for thread in self._producers:
            thread.join(CALL_SECONDS)

    def client(self, **options):
        """Stays open for the whole run, whatever happens to the services."""
        return self.keep(self._cluster.client(**{"timeout": CALL_SECONDS} | options))

    def keep(self, resource):
        return self._stack.enter_context(resource)

    # Threads

    def spawn(self, role, *arguments, winds_down=True):
        def run():
            try:
                role(*arguments)
            except Exception:
                if not self._is_over.is_set():
                    self.history.surprises.append(traceback.format_exc(limit=-6))

        thread = threading.Thread(target=run, name=role.__name__, daemon=True)
        thread.start()
        if winds_down:
            self._producers.append(thread)

    def chance(self, name):
        return random.Random(f"{self.seed} {name}")

    def turns(self, name, pause):
        """1, 2, 3… until the run winds down, with about so many seconds between them."""
        chance = self.chance(f"turns of {name}")
        for number in itertools.count(1):
            if self._winding_down.wait(chance.uniform(0, 2 * pause)):
                return
            yield number

    def writing_turns(self, name, pause):
        """Likewise, but none is under way while the crew is `paused`."""
        numbers = itertools.count(1)
        for _ in self.turns(name, pause):
            self._writing.add(name)
            try:
                is_far_ahead = time.monotonic() - self._caught_up_with > _LEAD_SECONDS
                if not (self._is_paused or is_far_ahead):
                    yield next(numbers)
            finally:
                self._writing.remove(name)

    def _watch_the_workers(self, client):
        for _ in self.turns("pacer", 0.5):
            began = time.monotonic()
            with self.trying_to_read():
                client.wait_for(client.head())
                self._caught_up_with = began

    @contextmanager
    def paused(self):
        self._is_paused = True
        try:
            wait_until(lambda: not self._writing, "A client never got its answer.")
            yield
        finally:
            self._is_paused = False

    def wind_down(self):
        """No new work begins. Followers and subscribers go on."""
        self._winding_down.set()

    def has_wound_down(self):
        return not any(each.is_alive() for each in self._producers)

    # Calls

    def persist(self, call, *arguments):
        while not self._is_over.is_set():
            with self.excusing_absence():
                return call(*arguments)
            time.sleep(0.1)
        raise Over

    def send(self, client, request_id, *commands):
        """Until it is answered."""
        return self.persist(partial(self.send_once, client, request_id), *commands)

    def send_once(self, client, request_id, *commands):
        """Returns None if the request is refused."""
        call = self.history.calls.setdefault(request_id, Call(commands, time.time()))
        try:
            sent = client.send(*commands, request_id=request_id)
        except TreeringError as error:
            if isinstance(error, AWAY) or error.grpc_code == "INTERNAL":
                raise
            call.ended, call.refusal = time.time(), error.name
            return None
        call.ended, call.event_count, call.position = time.time(), sent.event_count, sent.position
        return sent

    @contextmanager
    def excusing_absence(self):
        try:
            yield
        except AWAY as error:
            self.history.absences.append((time.time(), threading.current_thread().name, str(error)))

    @contextmanager
    def trying_to_read(self):
        """Around reads that build on each other, of which a failover may undo the first."""
        began = time.time()
        try:
            with self.excusing_absence():
                yield
        except (EventLogMismatch, WorkspaceDoesNotExist) as error:
            self.history.doubts.append(Doubt(f"{error.name}: {error}", began, time.time()))
