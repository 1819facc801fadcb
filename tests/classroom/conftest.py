from itertools import count

import pytest

from support.classroom import teaching

_numbers = count(1)


@pytest.fixture(scope="session")
def shared_room(cli_in, tmp_path_factory):
    with teaching(cli_in(tmp_path_factory.mktemp("teacher")), "--rate", 1000) as room:
        yield room


@pytest.fixture
def room(shared_room):
    """One class for the tests that can share one. Each has students of its own."""
    yield shared_room
    shared_room.order("resume")
    shared_room.order("heal", subnet=0, fault=None)


@pytest.fixture
def ada(room):
    return room.join(f"Ada {next(_numbers)}")


@pytest.fixture
def bo(room):
    return room.join(f"Bo {next(_numbers)}")
