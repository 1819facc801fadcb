import pytest

from support.oracle import Oracle


@pytest.fixture
def oracle():
    return Oracle()
