"""Every error that Treering reports, under the name that clients in any language see."""

from __future__ import annotations

from typing import Any, ClassVar

import msgspec


class Overwrite(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A value that a draft and its base have both changed."""

    # Of the property or reference.
    name: str
    is_reference: bool = False
    origin: dict[str, str]
    # None means unset. References are a list of `target` and `properties`.
    value: Any = None
    base_value: Any = None
    base_author: str
    base_position: int = 0
    # The values were too long to be sent, and are the beginnings of their JSON.
    is_shortened: bool = False


class Conflict(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A workspace's command that cannot be replayed on the present state of its base.

    In a `SelectionIsIncomplete`, its node and point are what else to select.
    """

    position: int
    command: str
    node_aggregate_id: str | None = None
    dimension_space_point: dict[str, str] | None = None
    author: str
    error: str
    message: str
    # With the error `BaseValueWouldBeOverwritten`.
    overwrite: Overwrite | None = None


class PropertyViolation(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """A value that breaks a rule of its node type."""

    node_aggregate_id: str
    # The node's origin.
    point: dict[str, str]
    # That of a reference's property is "reference.property".
    property_name: str
    # Such as "StringLength", with options such as {"maximum": 12}.
    rule: str
    options: dict[str, Any]
    message: str

    def __str__(self) -> str:
        point = f" at {msgspec.json.encode(self.point).decode()}" if self.point else ""
        return f"{self.node_aggregate_id}{point}, {self.property_name}: {self.message}"


class TreeringError(Exception):
    """Has a message for people and `details` for programs."""

    grpc_code: ClassVar[str] = "INTERNAL"
    by_name: ClassVar[dict[str, type[TreeringError]]] = {}

    def __init__(self, message: str, /, **details: object) -> None:
        super().__init__(message)
        self.message = message
        self.details = {key: str(value) for key, value in details.items()}
        self.conflicts: tuple[Conflict, ...] = ()
        self.violations: tuple[PropertyViolation, ...] = ()
        # A client keeps the name of an error for which it has no class.
        self.name = type(self).__name__

    def __init_subclass__(cls) -> None:
        TreeringError.by_name.setdefault(cls.__name__, cls)

    def __str__(self) -> str:
        return self.message

    def at(self, place: str) -> TreeringError:
        """Put the file, line or key in front of the message."""
        self.message = f"{place}: {self.message}"
        return self


class InvalidInput(TreeringError):
    """The input is wrong, whatever the repository holds."""

    grpc_code = "INVALID_ARGUMENT"


class InvalidArgumentException(InvalidInput):
    """Malformed input."""


class ParserException(InvalidInput):
    """A filter expression has a syntax error."""


class LimitExceeded(InvalidInput):
    """The input is past a stated limit."""


class DimensionSpacePointNotFound(InvalidInput):
    """The point is not one that the dimensions allow."""


class DimensionSpacePointIsNoSpecialization(InvalidInput):
    """The target does not fall back to the source."""


class NodeTypeNotFound(InvalidInput):
    """No such node type is declared."""


class NodeTypeIsAbstract(InvalidInput):
    """An abstract type cannot have nodes."""


class NodeTypeIsOfTypeRoot(InvalidInput):
    """Only a root can have a root type."""


class NodeTypeIsNotOfTypeRoot(InvalidInput):
    """A root needs a root type."""


class PropertyCannotBeSet(InvalidInput):
    """The property is `undeclared`, or the value has the `wrong_type`."""


class PropertyTypeIsInvalid(InvalidInput):
    """The node type declares a property with an unknown type."""


class ReferenceCannotBeSet(InvalidInput):
    """The references break their declaration."""


class BaseWorkspaceEqualsWorkspaceException(InvalidInput):
    """A workspace cannot be its own base."""


class InvalidMigrationConfiguration(InvalidInput):
    """A migration's file has a mistake."""


class InvalidMigrationFilterSpecified(InvalidInput):
    """A step's filters and transformations are of levels that do not go together."""


class NotFound(TreeringError):
    """Something that was named does not exist."""

    grpc_code = "NOT_FOUND"


class RepositoryNotFound(NotFound):
    """No such repository is configured."""


class SubscriptionNotFound(NotFound):
    """No such projection is configured."""


class SubscriberNotFound(NotFound):
    """No subscriber of that name is configured, subscribed or left with items."""


class SiteNotFound(NotFound):
    """No site has the name, at any point."""


class ItemNotFound(NotFound):
    """The queue has no item with the id."""


class PositionNotFound(NotFound):
    """The log has no event there."""


class FlowNotFound(NotFound):
    """No such flow is configured."""


class JobNotFound(NotFound):
    """No job has the id, or it is no longer kept."""


class ScheduledRequestNotFound(NotFound):
    """The token has scheduled no request with the id, or it is no longer kept."""


class WorkspaceDoesNotExist(NotFound):
    """No workspace has the name."""


class BaseWorkspaceDoesNotExist(NotFound):
    """The base workspace is missing or was deleted."""


class NodeAggregateCurrentlyDoesNotExist(NotFound):
    """No aggregate has the id."""


class AlreadyExists(TreeringError):
    """Something is taken."""

    grpc_code = "ALREADY_EXISTS"


class WorkspaceAlreadyExists(AlreadyExists):
    """A workspace has the name."""


class NodeAggregateCurrentlyExists(AlreadyExists):
    """An aggregate has the id."""


class RootNodeAggregateTypeIsAlreadyOccupied(AlreadyExists):
    """A root of this type exists."""


class NodeNameIsAlreadyCovered(AlreadyExists):
    """A sibling has the name, or the parent's type reserves it."""


class DimensionSpacePointIsAlreadyOccupied(AlreadyExists):
    """The aggregate has a node for this origin."""


class DimensionSpacePointAlreadyExists(AlreadyExists):
    """The target point holds content."""


class MigrationHasRun(AlreadyExists):
    """The workspace has had the migration."""


class RuleViolated(TreeringError):
    """The request does not fit what the repository holds."""

    grpc_code = "FAILED_PRECONDITION"


class NodeConstraintException(RuleViolated):
    """The `parent` or `grandparent` does not allow this node type."""


class NodeAggregateIsRoot(RuleViolated):
    """This cannot be done to a root."""


class NodeAggregateIsNotRoot(RuleViolated):
    """This can only be done to a root."""


class NodeAggregateIsTethered(RuleViolated):
    """This cannot be done to a tethered node."""


class NodeAggregateIsUntethered(RuleViolated):
    """A regular node has the name of a tethered child."""


class TetheredNodeAggregateCannotBeRemoved(RuleViolated):
    """A tethered node only goes with its parent."""


class NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint(RuleViolated):
    """The aggregate is not visible at the point."""


class NodeAggregateDoesCurrentlyNotCoverDimensionSpacePointSet(RuleViolated):
    """The new parent is not visible at all affected points."""


class DimensionSpacePointIsStillNeeded(RuleViolated):
    """A point has left the configuration, but the points that stay need its content."""


class DimensionSpacePointIsNotYetOccupied(RuleViolated):
    """The aggregate has no node for this origin."""


class NodeAggregateIsDescendant(RuleViolated):
    """A node cannot move below itself."""


class NodeAggregateIsNoChild(RuleViolated):
    """The named sibling is not a child of the new parent."""


class NodeAggregateIsNoSibling(RuleViolated):
    """The named sibling has another parent."""


class WorkspaceHasNoBaseWorkspaceName(RuleViolated):
    """This cannot be done to a root workspace."""


class WorkspaceIsNotEmptyException(RuleViolated):
    """The workspace has changes or content."""


class CircularRelationBetweenWorkspacesException(RuleViolated):
    """The workspace would be among its own bases."""


class BaseWorkspaceHasBeenModifiedInTheMeantime(RuleViolated):
    """The workspace must be rebased before it is published."""


class WorkspaceRebaseFailed(RuleViolated):
    """Commands conflict with the base; `conflicts` lists them."""


class BaseValueWouldBeOverwritten(RuleViolated):
    """The draft sets a value that the base has changed since; `conflicts` has both."""


class SelectionIsIncomplete(RuleViolated):
    """It cannot be published or discarded alone; `conflicts` lists what else to select."""


class NodeIsNotInTrash(RuleViolated):
    """Neither the node nor an ancestor is tagged `removed`."""


class MigrationException(RuleViolated):
    """A migration cannot run, or stands in the way."""


class NodeMigrationRequireConfirmationException(RuleViolated):
    """The migration has warnings, or drops points, and was not forced."""


class SelectionHasChanged(RuleViolated):
    """A scheduled publish would publish something else than when it was scheduled."""


class ScheduledRequestHasEnded(RuleViolated):
    """It has run or was refused, so it cannot be canceled."""


class CommandRefused(RuleViolated):
    """Raised by a command hook to turn a command down."""


class ValidationFailed(CommandRefused):
    """Values break the rules of their node types; `violations` lists them."""


class EventCannotBeApplied(RuleViolated):
    """The event does not fit the graph, as in a damaged export."""


class EventLogMismatch(RuleViolated):
    """The reader's position is not part of this log, as after a restore."""


class SubscriptionIsParked(RuleViolated):
    """The projection has failed, and so cannot reach the position."""


class SubscriptionIsConfigured(RuleViolated):
    """A subscription from the configuration can only be changed there."""


class SubscriberDoesNotPull(RuleViolated):
    """The subscriber has a callback or webhook."""


class QueueDepthExceeded(RuleViolated):
    """Too many callbacks in a row have each reacted to the one before."""


class DocumentIsNotMerged(RuleViolated):
    """Only a merged document can be unmerged."""


class JobIsRunning(RuleViolated):
    """This must wait until a job has ended."""


class CommandFromCatchUpHook(RuleViolated):
    """A catch-up hook tried to send a command."""


class ShortcutCannotBeFollowed(RuleViolated):
    """Its target is missing or disabled, or shortcuts form a circle."""


class RestoreIsBlocked(RuleViolated):
    """Its `conflicts` name the nodes that cannot be restored, and why."""


class UndoIsBlocked(RuleViolated):
    """Its `conflicts` name the later changes that are in the way."""


class NothingToUndo(RuleViolated):
    """The request or job has changed no content."""


class ConfigurationError(TreeringError):
    """The configuration, or the surroundings that it names, cannot be used."""

    grpc_code = "FAILED_PRECONDITION"


class NodeConfigurationException(ConfigurationError):
    """A node type declaration is wrong."""


class NodeTypeIsFinalException(ConfigurationError):
    """A node type inherits from a final one."""


class Unauthenticated(TreeringError):
    """The call has no token, or one that the service does not know."""

    grpc_code = "UNAUTHENTICATED"


class PermissionDenied(TreeringError):
    """The token lacks a right."""

    grpc_code = "PERMISSION_DENIED"


class NodeWasChanged(TreeringError):
    """A node in a precondition has changed; read it again and retry."""

    grpc_code = "ABORTED"


class PositionNotReached(TreeringError):
    """The worker did not reach the position in time."""

    grpc_code = "DEADLINE_EXCEEDED"


class PositionNoLongerKept(TreeringError):
    """The read lies before the history window."""

    grpc_code = "OUT_OF_RANGE"


class CommandHookFailed(TreeringError):
    """A command hook raised an unexpected exception. Nothing was stored."""

    grpc_code = "INTERNAL"


class ServiceUnavailable(TreeringError):
    """A service or its database cannot be reached."""

    grpc_code = "UNAVAILABLE"


class ServiceOverloaded(ServiceUnavailable):
    """Too many requests are waiting. This one was not handled, so it can be sent again."""

    grpc_code = "RESOURCE_EXHAUSTED"


class CallerHasLeft(BaseException):
    """Ends work that nobody waits for. No handler of errors is to take it for a refusal."""
