import pytest

from cannery.workshop.authoring import create_course


@pytest.fixture
def own(tmp_path):
    """The folder of a teacher's course, which has the first lesson alone."""
    return create_course(tmp_path / "own").folder


@pytest.fixture
def first(own):
    return own / "01-first-canister"
