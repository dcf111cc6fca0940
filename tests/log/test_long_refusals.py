"""Whatever an error holds, its status fits gRPC's default trailers and says what was left out."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from treering import errors
from treering._wire.status import from_rpc_error, to_status


@pytest.fixture(scope="module")
def arriving():
    """Through a client that always refuses trailers above 8 KiB, as others do only at times."""
    raised = []
    handler = grpc.unary_unary_rpc_method_handler(
        lambda _, context: context.abort_with_status(to_status(raised.pop()))
    )
    generic = grpc.method_handlers_generic_handler("Test", {"Fail": handler})
    server = grpc.server(ThreadPoolExecutor(1), [generic])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    options = [
        ("grpc.max_metadata_size", 8_192),
        ("grpc.absolute_max_metadata_size", 8_192),
        # Other implementations get the details in base64.
        ("grpc.http2.true_binary", 0),
    ]

    def send(error):
        raised.append(error)
        with pytest.raises(grpc.RpcError) as failure:
            channel.unary_unary("/Test/Fail")(b"")
        return from_rpc_error(failure.value, "The test")

    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        yield send
    server.stop(None).wait()


def conflicts(count, text):
    return tuple(
        errors.Conflict(position=n, command="Edit", author="editor", error="Gone", message=text)
        for n in range(count)
    )


@pytest.mark.parametrize("letter", ["a", "A", "%", "я", "語", "🌲", "\n", "\ud800"], ids=ascii)
@pytest.mark.parametrize("length", [1, 40, 5_000])
def test_every_part_arrives_or_is_counted(arriving, letter, length):
    text = letter * length
    error = errors.CommandRefused(text, **{f"{n}{text}": text for n in range(300)}, command=7)
    error.name, error.conflicts = text, conflicts(200, text)
    arrived = arriving(error)
    details = dict(arrived.details)
    assert len(arrived.conflicts) + int(details.pop("omitted_conflicts")) == 200
    assert int(details.pop("omitted_details")) + len(details) == 301
    assert details["command"] == "7"
    assert arrived.message.endswith("…") == (length == 5_000)


def test_a_short_refusal_arrives_whole(arriving):
    error = errors.CommandRefused("Nein, größer.", field="title")
    error.conflicts = conflicts(2, "Gone.")
    arrived = arriving(error)
    assert (type(arrived), vars(arrived)) == (errors.CommandRefused, vars(error))


def test_a_long_conflict_leaves_room_for_others_and_a_second_hop_keeps_the_count(arriving):
    error = errors.CommandRefused("No.")
    error.conflicts = conflicts(100, "x" * 10_000)
    arrived = arriving(arriving(error))
    assert len(arrived.conflicts) > 5
    assert len(arrived.conflicts) + int(arrived.details["omitted_conflicts"]) == 100
