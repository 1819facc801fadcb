"""`/_/metrics`, as Prometheus's own client reads it."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from cannery import Reject
from support.tally import tally


def scrape(served):
    response = served.http.get("/_/metrics")
    assert response.headers["content-type"].startswith("text/plain; version=0.0.4")
    return list(text_string_to_metric_families(response.text))


def total(families, metric, **labels):
    samples = [it for family in families for it in family.samples if it.name == f"cannery_{metric}"]
    found = [it.value for it in samples if labels.items() <= it.labels.items()]
    assert found, (metric, labels)
    return sum(found)


def test_counters_rise_by_what_was_done(served):
    kv = served.net.deploy(tally(), subnet=1)
    before = scrape(served)

    calls = [kv.add.call(1), kv.add.call(2), kv.fail.submit()]
    with pytest.raises(Reject):
        calls[-1].result()
    kv.total()

    after = scrape(served)
    expected = {"calls": 3, "replies": 2, "rejects": 1, "executions": 3, "traps": 1, "queries": 1}
    expected["query_cache_misses"] = 1
    expected["instructions"] = sum(it.instructions for it in calls)

    def rise(name, subnet):
        old, new = (total(it, f"{name}_total", subnet=subnet) for it in (before, after))
        return new - old

    assert {name: rise(name, "small") for name in expected} == expected
    assert {rise(name, "app") for name in expected} == {0}
    assert rise("fees_cycles", "small") >= sum(it.cycles for it in calls)


def test_gauges_tell_how_things_stand(served):
    name = 'a "name"\\n\nof} its {own'
    kv = served.name(served.net.deploy(tally()), name)
    memory = served.net.management.canister_status({"canister_id": kv.id})["memory_size"]
    for node in (0, 1):
        served.order("inject", subnet=1, fault={"crash": {"node": node}})
    served.order("pause")

    families = scrape(served)

    assert total(families, "paused") == 1
    small = {"nodes": 4, "faults": 2, "halted": 1, "height": served.subnets()[1]["height"]}
    assert {it: total(families, f"subnet_{it}", subnet="small") for it in small} == small
    assert total(families, "canister_memory_bytes", name=name, canister=str(kv.id)) == memory
    for family in families:
        assert family.type in ("counter", "gauge")
        assert family.documentation
        series = [tuple(it.labels.items()) for it in family.samples]
        assert len(set(series)) == len(series) > 0
