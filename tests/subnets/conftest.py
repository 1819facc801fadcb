import os
import signal
from contextlib import suppress

import pytest

from cannery import Identity, Network, Subnet, connect
from cannery_emulator import control
from cannery_emulator.plan import Plan, SubnetPlan
from support.penpal import Penpal
from support.tally import eventually


@pytest.fixture(params=["instant", "mainnet"])
def timing(request):
    return request.param


@pytest.fixture
def net(timing):
    return Network([Subnet(), Subnet(name="far"), Subnet()], timing=timing, seed=6)


@pytest.fixture
def pals(net):
    """One on each subnet."""
    return [Penpal.deploy(net, subnet) for subnet in net.subnets]


class Served:
    """A network of one test's own, which it may kill and start again."""

    def __init__(self, folder):
        self.folder = folder
        self.owner = Identity()

    def start(self, subnets=2, **options):
        self.plan = Plan((SubnetPlan(),) * subnets, **options)
        return self.resume()

    def resume(self):
        url = control.start(self.folder, 0, self.plan).url
        return connect(url, identity=self.owner, state_dir=self.folder)

    def status(self, subnet=0):
        """Waits out a restart."""
        return eventually(lambda: control.status(self.folder)["subnets"])[subnet]

    def kill(self):
        """Every process, with no chance to tidy up."""
        subnets = map(self.status, range(len(self.plan.subnets)))
        replicas = [it["pid"] for subnet in subnets for it in subnet["replicas"]]
        for pid in (control.find(self.folder).pid, *replicas):
            with suppress(ProcessLookupError):  # a replica ends by itself with its supervisor
                os.kill(pid, signal.SIGKILL)
        eventually(lambda: not control.find(self.folder))


@pytest.fixture
def served(tmp_path):
    yield Served(tmp_path / "state")
    control.stop(tmp_path / "state")
