"""What users may import, and what importing it costs them."""

import pkgutil
import re
import subprocess
import sys
from importlib import import_module

import grimp
import pytest

import treering
from tests.manual import ROOT

PUBLIC = {
    "treering": """CallbackContext CatchUpHadErrors CatchUpHook ChangeKind Client CommandHook
        CommandRefused DeliveryFailed ItemStatus Message Node NodeChange NodeFilter Ordering Point
        Projection Purger ReferenceFilter Request Sent TimestampField TreeringError Watch commands
        errors events ContentGraph Graph Subgraph Urls HOME PAGE ask AsyncClient""",
    "treering.aio": """AsyncAssets AsyncCache AsyncClient AsyncContentGraph AsyncDrift AsyncFlows
        AsyncGraph AsyncOutcomes AsyncPages AsyncQueue AsyncReads AsyncSchedule AsyncStream
        AsyncSubgraph AsyncTrash AsyncUrls""",
    "treering.client": """CatchUpHadErrors Client ClientTls Credentials DryRun Outcomes Reads
        Request Sent""",
    "treering.flows": """BatchRecord BatchStatus Content Context Database Difference FlowDescription
        ItemError Job JobStatus Preview Query StepDescription StepResponse StepStatus Tally
        document_id envelope""",
    "treering.hooks": """CallbackContext Caller CatchUpContext CatchUpHook CommandContext
        CommandHook CompletedRequest ContentRequest Context DeliveryFailed Footprint Projection
        ProjectionContext
        Purger RoutedRequest SubscriptionStatus Watch""",
    "treering.migrations": """Aggregate Difference Node Outcome Report Status once per_aggregate run
        status""",
    "treering.testing": """DevProcess Sandbox Sandboxes eventually free_port_pair scratch_folder
        throwaway_postgres""",
    "treering.client.assets": "Assets",
    "treering.client.cache": "Cache Entry",
    "treering.client.drift": "Drift",
    "treering.client.flows": "Flows",
    "treering.client.pages": "Pages",
    "treering.model.pages": "Edit EditKind PageDiff PageRequest UnpublishedChange",
    "treering.client.queue": "Queue",
    "treering.client.trash": "Trash",
    "treering.model.trash": "Emptying KeptEntry TrashEntry",
    "treering.client.schedule": "Schedule",
    "treering.client.urls": "RemoteUrls",
    "treering.errors": """AlreadyExists BaseValueWouldBeOverwritten BaseWorkspaceDoesNotExist
        BaseWorkspaceEqualsWorkspaceException BaseWorkspaceHasBeenModifiedInTheMeantime
        CallerHasLeft CircularRelationBetweenWorkspacesException CommandFromCatchUpHook
        CommandHookFailed CommandRefused ConfigurationError Conflict
        DimensionSpacePointAlreadyExists DimensionSpacePointIsAlreadyOccupied
        DimensionSpacePointIsNoSpecialization DimensionSpacePointIsNotYetOccupied
        DimensionSpacePointIsStillNeeded DimensionSpacePointNotFound DocumentIsNotMerged
        EventCannotBeApplied EventLogMismatch FlowNotFound InvalidArgumentException InvalidInput
        ItemNotFound JobIsRunning JobNotFound LimitExceeded NodeAggregateCurrentlyDoesNotExist
        NodeAggregateCurrentlyExists NodeAggregateDoesCurrentlyNotCoverDimensionSpacePoint
        NodeAggregateDoesCurrentlyNotCoverDimensionSpacePointSet NodeAggregateIsDescendant
        NodeAggregateIsNoChild NodeAggregateIsNoSibling NodeAggregateIsNotRoot NodeAggregateIsRoot
        NodeAggregateIsTethered NodeAggregateIsUntethered NodeConfigurationException
        NodeIsNotInTrash Overwrite
        NodeConstraintException NodeNameIsAlreadyCovered NodeTypeIsAbstract NodeTypeIsFinalException
        NodeTypeIsNotOfTypeRoot NodeTypeIsOfTypeRoot NodeTypeNotFound NodeWasChanged NotFound
        ParserException PermissionDenied PositionNoLongerKept PositionNotFound
        PositionNotReached PropertyCannotBeSet
        PropertyTypeIsInvalid QueueDepthExceeded ReferenceCannotBeSet RepositoryNotFound
        RootNodeAggregateTypeIsAlreadyOccupied RuleViolated SelectionIsIncomplete ServiceOverloaded
        ServiceUnavailable ShortcutCannotBeFollowed SiteNotFound SubscriberDoesNotPull
        SubscriberNotFound SubscriptionIsConfigured SubscriptionIsParked SubscriptionNotFound
        TetheredNodeAggregateCannotBeRemoved TreeringError Unauthenticated WorkspaceAlreadyExists
        WorkspaceDoesNotExist WorkspaceHasNoBaseWorkspaceName WorkspaceIsNotEmptyException
        WorkspaceRebaseFailed
        InvalidMigrationConfiguration InvalidMigrationFilterSpecified MigrationException
        MigrationHasRun NodeMigrationRequireConfirmationException
        ScheduledRequestHasEnded ScheduledRequestNotFound SelectionHasChanged
        NothingToUndo RestoreIsBlocked UndoIsBlocked
        PropertyViolation ValidationFailed""",
    "treering.logs": "configure_logging",
    "treering.model.commands": """AddDimensionShineThrough ChangeBaseWorkspace
        ChangeNodeAggregateName ChangeNodeAggregateType Command CopyNodesRecursively CoverageCommand
        CreateNodeAggregateWithNode CreateNodeVariant CreateRootNodeAggregateWithNode
        CreateRootWorkspace CreateWorkspace DeleteWorkspace DisableNodeAggregate
        DiscardIndividualNodesFromWorkspace DiscardWorkspace EnableNodeAggregate
        MoveDimensionSpacePoint MoveNodeAggregate NamedReferences NodeCommand NodeSelection
        NodeVariantSelectionStrategy PageSelection PublishIndividualNodesFromWorkspace
        PublishWorkspace RebaseErrorHandlingStrategy RebaseWorkspace ReferenceTarget
        RelationDistributionStrategy RemoveNodeAggregate SetNodeProperties SetNodeReferences
        TagSubtree TranslatePage TypeChangeStrategy
        UnchangedSince UntagSubtree UpdateRootNodeAggregateDimensions
        RestoreNodes RestoreExtent UndoRequests
        RepairNodeAggregate WorkspaceCommand parse_command validated""",
    "treering.model.events": """Classification ContentEvent DimensionEvent
        DimensionShineThroughWasAdded DimensionSpacePointWasMoved Envelope Event Metadata
        NodeAggregateNameWasChanged NodeAggregateTypeWasChanged NodeAggregateWasMoved
        NodeAggregateWasRemoved NodeAggregateWithNodeWasCreated NodeEvent
        NodeGeneralizationVariantWasCreated NodePeerVariantWasCreated NodePropertiesWereSet
        NodeReferencesWereSet NodeSpecializationVariantWasCreated NodeVariantWasCreated
        PropertyValue ReferenceGroup RootNodeAggregateDimensionsWereUpdated
        RootNodeAggregateWithNodeWasCreated RootWorkspaceWasCreated Sibling StoredReference
        SubtreeWasTagged SubtreeWasUntagged WorkspaceBaseWorkspaceWasChanged WorkspaceEvent
        WorkspaceWasCreated WorkspaceWasDiscarded WorkspaceWasForkedAnew
        WorkspaceWasPartiallyDiscarded WorkspaceWasPartiallyPublished WorkspaceWasPublished
        WorkspaceWasRebased WorkspaceWasRemoved WorkspaceWasHeldBack Contested decode_event
        AssetVariantWasRegistered
        AmendmentWasStaged MigrationEvent MigrationWasRecorded MigrationWasStaged
        ScheduledRequestWasRefused
        ValuesWereErased AssetWasRegistered RegistryEvent SitesWereImported""",
    "treering.model.queries": "ContentGraph Graph Subgraph",
    "treering.model.filters": """ALL_NODES ALL_REFERENCES NodeFilter Ordering ReferenceFilter
        TimestampField""",
    "treering.model.nodes": """DimensionDescription DimensionValueDescription Link Node
        NodeAggregate NodeTypeDescription Reference SubtreeEntry TaggedPoints Timestamps Variant
        Violation Workspace WorkspaceStatus""",
    "treering.model.findings": "Finding FindingGroup FindingType Remedy RepairReport",
    "treering.model.content_model": "ContentModel ModelSource",
    "treering.model.points": "EMPTY_POINT Point",
    "treering.model.changes": "ChangeKind NodeChange",
    "treering.model.explanations": """Effects EventCount Explanation FieldChange HandledCommand
        HookCount HookEffect LoggedEvent MessageCount RequestStory""",
    "treering.model.queue": """ContentEventName EventName Item ItemStatus Message Publication
        PublishedChange PurgerSummary QueueSummary SubscriberKind SubscriberSummary""",
    "treering.model.reading": "HOME PAGE Answers Question ask",
    "treering.model.reversals": "Reversal RevertedNode",
    "treering.model.schedule": "Refusal ScheduleBacklog ScheduleStatus ScheduledRequest",
    "treering.model.urls": "Outcome Page Resolution TargetMode UrlChange Urls",
    "treering.model.assets": "Asset AssetUsage AssetVariant",
    "treering.model.erasure": "ERASED ErasedAuthor ErasedNode ErasureReport Loss",
    "treering.model.sites": "Domain Site",
    "treering.model.subscriptions": """CodeKind Failure Flush HookErrors RunningCall Subscription
        SubscriptionStatus Suspension""",
}
SHOWN_BY_0_1 = {
    "treering": """CallbackContext CatchUpHook Client CommandHook CommandRefused ItemStatus Message
        NodeChange NodeFilter Ordering Point Projection Purger Watch commands events""",
    "treering.client.assets": "Assets",
    "treering.flows": "Content Context Database Query document_id",
    "treering.hooks": "RoutedRequest",
    "treering.logs": "configure_logging",
    "treering.model.commands": "Command",
    "treering.testing": "DevProcess Sandboxes eventually scratch_folder throwaway_postgres",
    "treering.v1.command_hook_service_pb2": "BeforeHandleResponse",
    "treering.v1.command_hook_service_pb2_grpc": "add_CommandHookServiceServicer_to_server",
    "command_service.path_segments": "UniquePathSegments",
}
SERVER = ("treering._server", "command_service", "projection_worker")


def public_names(module):
    """Those of `__all__`, or else the classes and functions that it defines."""
    return getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and name != "T" and getattr(value, "__module__", "") == module.__name__
    ]


def printed_by(*arguments, cwd):
    return subprocess.check_output([sys.executable, *arguments], cwd=cwd, text=True)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names_are_these(name):
    module = import_module(name)
    assert sorted(public_names(module)) == sorted(PUBLIC[name].split())
    assert all(hasattr(module, each) and each in dir(module) for each in PUBLIC[name].split())


def test_the_reference_documents_these_modules():
    page = (ROOT / "docs/python-reference.md").read_text()
    assert {"treering", *re.findall(r"^::: (.*)", page, re.MULTILINE)} == set(PUBLIC)


def test_all_that_the_first_release_showed_can_be_imported():
    for module, names in SHOWN_BY_0_1.items():
        for name in names.split():
            assert pkgutil.resolve_name(f"{module}:{name}")


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Clint'"):
        treering.Clint  # noqa: B018


def test_only_the_command_line_and_the_test_kit_import_server_code():
    graph = grimp.build_graph("treering", cache_dir=None)
    importers = {
        importer.split(".")[1]
        for module in graph.find_descendants("treering._server")
        for importer in graph.find_modules_that_directly_import(module)
    }
    assert importers == {"_server", "cli", "testing"}


def test_users_imports_load_no_server_code(tmp_path):
    code = """import sys, treering
treering.flows.document_id, treering.hooks.RoutedRequest
from treering import *
from treering.testing import DevProcess, eventually, scratch_folder, throwaway_postgres
print(*sys.modules)"""
    loaded = printed_by("-c", code, cwd=tmp_path).split()
    assert "treering.client" in loaded
    assert [each for each in loaded if each.startswith(SERVER)] == []


def test_the_plugin_adds_only_itself_to_a_pytest_run(tmp_path):
    (tmp_path / "test_it.py").write_text("import sys\ndef test_it(): print('>', *sys.modules)")

    def loaded(*options):
        printed = printed_by(
            "-m", "pytest", "-sq", "--disable-plugin-autoload", *options, cwd=tmp_path
        )
        return set(re.search("> (.*)", printed)[1].split())

    added = loaded("-p", "treering") - loaded()
    assert added == {"treering", "treering._lazy", "treering.testing", "treering.testing.plugin"}
