"""Only for running the examples inside Cannery's repository. A copy of one needs none of it."""

import pytest

from cannery_emulator.paths import cache_dir


@pytest.fixture(scope="module", autouse=True)
def in_its_project(request):
    """Finds canisters by name, and shares compiled Rust with the other tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(request.path.parent.parent)
        patch.setenv("CARGO_TARGET_DIR", str(cache_dir() / "test-target"))
        yield
