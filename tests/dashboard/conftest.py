import pytest

from cannery_emulator.plan import Plan, SubnetPlan
from support.node import chromium
from support.served import serving

PLAN = Plan((SubnetPlan("app"), SubnetPlan("small", nodes=4)))


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("dashboard"), PLAN) as served:
        yield served


@pytest.fixture
def served(shared):
    """A network for a whole file, which each test finds running and without faults."""
    yield shared
    shared.order("resume")
    for subnet in range(len(PLAN.subnets)):
        shared.order("heal", subnet=subnet, fault=None)


@pytest.fixture
def visitor(browser, served):
    """A new browser profile. No test's page may throw, or ask anything of another machine."""
    browser.reset({"viewport": {"width": 1280, "height": 720}})
    yield browser
    seen = browser.seen()
    browser.reset()
    assert seen["errors"] == []
    assert all(it.endswith(served.url.rpartition(":")[2]) for it in seen["origins"])


@pytest.fixture
def page(visitor, served):
    """The dashboard, as `cannery dashboard` opens it."""
    visitor.open(served.link())
    visitor.wait("#pause:enabled")
    return visitor
