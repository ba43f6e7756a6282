import pytest
from harness import fabric_up
from live import namespace


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    """Three hosts, for tests that leave the nodes alone."""
    with fabric_up(tmp_path_factory.mktemp("shared") / "fabric", "-n", 3) as running:
        yield running


@pytest.fixture
def inside():
    with namespace() as prefix:
        yield prefix
