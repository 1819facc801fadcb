import pytest

from support.pocket_ic import Instance, serving


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("pocket-ic"), "--ttl", 3600) as server:
        yield server


@pytest.fixture
def pic(server):
    instance = Instance(server.http)
    yield instance
    server.http.delete(instance.path)


@pytest.fixture
def probe(pic):
    return pic.probe()
