import pytest
from harness import fabric_up


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    """Three hosts, for tests that leave the nodes alone."""
    with fabric_up(tmp_path_factory.mktemp("shared") / "fabric", "-n", 3) as running:
        yield running
