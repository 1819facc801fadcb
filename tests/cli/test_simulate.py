import json
from xml.etree import ElementTree

import pytest

from cannery.cli import chart
from cannery.cli.sweep import Sweep


def simulate(cli, *args):
    return json.loads(cli("simulate", "--seconds", 60, "--json", *args).stdout)


def texts(svg):
    return " ".join(it.text for it in svg.findall("{*}text"))


def test_the_default_sweep_passes_saturation_and_is_drawn(cli):
    found = simulate(cli, "--svg", "chart.svg")
    points = found["points"]
    assert 950 <= found["saturation"] <= 1200
    assert [it["saturated"] for it in points] == [it["offered"] > 1000 for it in points]
    assert 1 < points[0]["median"] < 4 < points[-1]["median"]

    svg = ElementTree.parse(cli.cwd / "chart.svg").getroot()
    for label in ("Latency (seconds", "Offered load", f"saturates at {found['saturation']:,.0f}/s"):
        assert label in texts(svg)
    line = svg.find("*[@id='median']").get("points").split()
    spots = [tuple(map(float, it.split(","))) for it in line]
    edge = float(svg.find("*[@id='saturation']").get("x1"))
    assert [x > edge for x, _ in spots] == [it["saturated"] for it in points]
    assert 0 < spots[-1][1] < spots[0][1] < float(svg.get("height"))


def test_the_sweep_follows_the_cost_of_an_update(cli):
    found = simulate(cli, "--instructions", 98_000_000)  # with the overhead, a twentieth of a core
    assert found["saturation"] == pytest.approx(20, abs=2)
    assert found["points"][-1]["offered"] < 40


def test_the_seed_decides_and_every_fault_costs_latency(cli):
    def p90(*args):
        found = simulate(cli, "--rate", 5, *args)
        assert found["saturation"] is None
        return found["points"][0]["p90"]

    sound = p90()
    assert p90() == sound != p90("--seed", 1)
    for fault in ("--crashed", "--slow", "--silent", "--two-faced"):
        assert p90(fault, 4) > 1.5 * sound
    assert p90("--load", 100, "--load-instructions", 10**8) > 1.5 * sound


def test_the_table_has_a_row_for_each_rate(cli):
    lines = cli("simulate", "--rate", 1500, "--rate", 10).stdout.splitlines()
    assert lines[2].split() == ["OFFERED/S", "ACHIEVED/S", "BLOCKS/S", "MEDIAN", "P90", "P99"]
    rows = [(it.split()[0], it.endswith("saturated")) for it in lines[3:5]]
    assert rows == [("10", False), ("1,500", True)]


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("--nodes 4 --crashed 1 --silent 1", "The subnet has halted: it needs 3 of its 4 nodes"),
        ("--slow 5 --slow-by 300", "No update was answered"),
    ],
)
def test_with_nothing_to_show_it_says_why(cli, line, verdict):
    assert verdict in cli("simulate", *line.split(), "--svg", "chart.svg").stdout
    assert verdict in texts(ElementTree.parse(cli.cwd / "chart.svg").getroot())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--nodes 101", "1 to 100"),
        ("--crashed 7 --slow 7", "14 faulty nodes, and the subnet has 13"),
        ("--rate 0", "--rate is a number of updates a second"),
        ("--rate 999999999", "cannot be simulated"),
    ],
)
def test_what_cannot_be_simulated_is_misuse(cli, line, message):
    done = cli("simulate", *line.split(), status=2)
    assert (done.stdout, message in done.stderr) == ("", True)


def test_text_stays_text_in_the_chart():
    text = "<script>&amp;</script>"
    assert texts(ElementTree.fromstring(chart.draw(Sweep([]), text, text))).count(text) == 2
