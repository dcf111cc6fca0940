"""Command hooks in other processes. They run before the lock, so none holds up other writers."""

from __future__ import annotations

import asyncio
import time
from typing import Self

import grpc
import structlog

from command_service.metrics import REMOTE_HOOK_SECONDS
from command_service.repository import Repository
from command_service.writing.hook_effects import Effects, Snapshot, effects_of, subject_of
from command_service.writing.requests import Request
from treering import limits
from treering._server.access.rights import Identity
from treering._server.config.configuration import Configuration
from treering._server.config.remote_hooks import OnNoAnswer, RemoteHook
from treering._server.runtime.calling import UsersCode, fit_to_show
from treering._server.telemetry import tracing
from treering._wire.channels import Credentials, answer_of, open_channel
from treering._wire.convert import command_from_message, command_to_message
from treering.errors import CommandHookFailed, CommandRefused, TreeringError
from treering.hooks.command import Caller
from treering.model.commands import Command
from treering.model.explanations import HookEffect
from treering.model.subscriptions import CodeKind
from treering.v1.command_hook_service_pb2 import BeforeHandleRequest, BeforeHandleResponse
from treering.v1.command_hook_service_pb2_grpc import CommandHookServiceStub

_METHOD = "BeforeHandle"
_PROBLEM_LENGTH = 2_000
_log = structlog.get_logger()


class RemoteHooks:
    def __init__(self, configuration: Configuration) -> None:
        self._hooks = {
            name: each.remote_command_hooks for name, each in configuration.repositories.items()
        }
        self._codes = {
            (name, hook.name): UsersCode(
                CodeKind.REMOTE_HOOK, hook.name, hook.timeout_seconds, name
            )
            for name, hooks in self._hooks.items()
            for hook in hooks
        }
        ends = {(hook.address, hook.tls) for hooks in self._hooks.values() for hook in hooks}
        self._channels = {(x, tls): open_channel(x, Credentials(tls=tls)) for x, tls in ends}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for channel in self._channels.values():
            channel.close()

    async def before_handle(
        self, repository: Repository, caller: Caller, commands: list[Command]
    ) -> tuple[list[Command], dict[int, Effects]]:
        """The commands as the hooks leave them and, by index, what the hooks have done."""
        effects: dict[int, Effects] = {}
        for hook in self._hooks[repository.id]:
            indexes = [i for i, each in enumerate(commands) if type(each).__name__ in hook.commands]
            if not indexes:
                continue
            request = BeforeHandleRequest(
                repository=repository.id,
                hook=hook.name,
                options=hook.options,
                author=caller.author,
                request_id=caller.request_id,
                dry_run=caller.dry_run,
                token_name=caller.token_name,
                roles=sorted(caller.roles),
            )
            for index in indexes:
                command_to_message(commands[index], request.commands.add())
            returned = await self._call(repository, hook, request, [commands[x] for x in indexes])
            if isinstance(returned, HookEffect):
                effects |= {index: (*effects.get(index, ()), returned) for index in indexes}
                continue
            for index, command in zip(indexes, returned, strict=False):
                if own := effects_of(hook.name, Snapshot.of(commands[index]), Snapshot.of(command)):
                    effects[index] = effects.get(index, ()) + own
            replaced = dict(zip(indexes, returned, strict=False))
            commands = [replaced.get(index, each) for index, each in enumerate(commands)]
        return commands, effects

    async def request(
        self, repository: Repository, caller: Caller, commands: list[Command], identity: Identity
    ) -> Request:
        """For commands that the service has planned on a caller's behalf."""
        changed, effects = await self.before_handle(repository, caller, commands)
        return repository.request(caller, changed, (), identity, effects)

    async def _call(
        self,
        repository: Repository,
        hook: RemoteHook,
        request: BeforeHandleRequest,
        given: list[Command],
    ) -> list[Command] | HookEffect:
        """No commands or all of them, or else why the hook is passed over."""
        code = self._codes[repository.id, hook.name]

        async def report(problem: str) -> None:
            code.count_error()
            message = fit_to_show(problem)[:_PROBLEM_LENGTH]
            subjects = set(map(subject_of, given))
            node_id = subjects.pop() if len(subjects) == 1 else None
            repository.hook_errors.note(
                request.request_id, hook.name, _METHOD, message, "", node_id
            )
            await asyncio.to_thread(repository.hook_errors.store_noted)

        try:
            with code.elsewhere(_METHOD):
                response = await self._ask(hook, request)
            return _replacements(hook, response, len(request.commands))
        except grpc.RpcError as failure:
            await report(f"It gave no answer ({failure.code().name}): {failure.details()}")
            return _without_answer(hook, failure)
        except CommandHookFailed as failure:
            await report(failure.message)
            raise

    async def _ask(self, hook: RemoteHook, request: BeforeHandleRequest) -> BeforeHandleResponse:
        stub = CommandHookServiceStub(self._channels[hook.address, hook.tls])
        started, metadata = time.monotonic(), tuple(tracing.headers().items())
        call = stub.BeforeHandle.future(request, timeout=hook.timeout_seconds, metadata=metadata)
        try:
            return await answer_of(call)
        finally:
            REMOTE_HOOK_SECONDS.observe_since(
                started, request.repository, hook.name, call.code().name
            )


def _without_answer(hook: RemoteHook, failure: grpc.RpcError) -> HookEffect:
    code = failure.code().name
    # The details may hold addresses and traces, which are for the operator.
    _log.warning("remote hook gave no answer", hook=hook.name, code=code, error=failure.details())
    if hook.on_no_answer is OnNoAnswer.CONTINUE:
        return HookEffect(hook=hook.name, error=f"It gave no answer ({code}).")
    raise CommandHookFailed(
        f"The hook {hook.name!r} gave no answer ({code}); the service's log has the details.",
        hook=hook.name,
    )


def _replacements(hook: RemoteHook, response: BeforeHandleResponse, count: int) -> list[Command]:
    if response.HasField("refusal"):
        reason = response.refusal or "No reason was given."
        raise CommandRefused(f"The hook {hook.name!r}: {reason}", hook=hook.name)
    if response.ByteSize() > limits.REQUEST_BYTES:
        problem = "It may have 4 MiB at most."
    elif len(response.commands) not in (0, count):
        problem = f"It must have no commands or {count}, not {len(response.commands)}."
    else:
        try:
            return list(map(command_from_message, response.commands))
        except TreeringError as error:
            problem = str(error)
    raise CommandHookFailed(
        f"The hook {hook.name!r} gave an invalid answer: {problem}", hook=hook.name
    )
