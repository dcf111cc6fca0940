import pytest

from tests.kubernetes.cluster import Cluster
from tests.kubernetes.images import Images
from tests.kubernetes.pods import Node
from treering.testing import scratch_folder


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def images():
    with scratch_folder() as folder:
        yield Images(folder)


@pytest.fixture
def node(cluster, images):
    with scratch_folder() as folder, Node(cluster, images, folder) as node:
        yield node
