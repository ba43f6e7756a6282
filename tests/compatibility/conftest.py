import pytest
from harness import fabric_up
from samples import FIRST, RELEASES, private_key


@pytest.fixture(scope="module")
def fabric(tmp_path_factory):
    with fabric_up(tmp_path_factory.mktemp("shared") / "fabric", "-n", 3) as running:
        yield running


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def samples(request):
    """Each release's folder in turn."""
    return request.param


@pytest.fixture
def key(tmp_path):
    return private_key(FIRST, tmp_path)
