import pytest

from cannery import Network


@pytest.fixture
def net():
    with Network() as net:
        yield net


@pytest.fixture(params=[False, True], ids=["wasm32", "wasm64"])
def wasm64(request):
    return request.param
