import pytest

from treering import Client
from treering.errors import InvalidArgumentException
from treering.testing import free_port_pair


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda client: client.assets.find_usages(["a", "b"]), "asset_ids"),
        (lambda client: client.queue.subscribe("mail", "shop", ["ordered"]), "events"),
        (lambda client: client.queue.unsubscribe("mail", "shop", {"ordered"}), "events"),
        (lambda client: client.queue.acknowledge([]), "messages"),
        (lambda client: client.queue.fail([], reason="No."), "messages"),
        (lambda client: client.queue.retry(["1-00000000"]), "ids"),
        (lambda client: client.queue.drop(("1-00000000",)), "ids"),
        (lambda client: client.send([]), "commands"),
        (lambda client: client.dry_run(each for each in ()), "commands"),
        (lambda client: client.reads().add_tags(["tag"]), "tags"),
    ],
)
def test_a_list_in_place_of_separate_arguments_is_refused_with_the_fix(call, name):
    address = f"127.0.0.1:{free_port_pair()}"
    refusal = pytest.raises(InvalidArgumentException, match=rf"separate .*: write \*{name}\.")
    with Client(address, address) as client, refusal:
        call(client)


@pytest.mark.parametrize("point", ["en", ["en"], 3, {"language": 3}])
def test_a_point_that_is_no_mapping_of_texts_is_refused(point):
    address = f"127.0.0.1:{free_port_pair()}"
    with Client(address, address) as client:
        for call in (
            lambda: client.urls.find_url("a", point),
            lambda: client.urls.find_urls(["a"], point),
            lambda: client.urls.list_urls(point=point),
            lambda: client.subgraph(point),
            lambda: client.pages.discard("a", "draft", points=[point]),
            lambda: client.trash.restore("a", points=[point]),
        ):
            with pytest.raises(InvalidArgumentException, match=r"mapping|cannot be sent"):
                call()
