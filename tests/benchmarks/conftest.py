import pytest


@pytest.fixture
def figure(capsys):
    """Shows a figure that is not a benchmark's own time."""

    def figure(name, value, unit, target=None):
        with capsys.disabled():
            print(f"\n{name}: {value:,.2f} {unit}", f"(target: {target})" if target else "")

    return figure
