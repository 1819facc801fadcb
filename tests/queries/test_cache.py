"""A cached query comes out as a fresh one does. The reference is a network with no cache."""

import random
from contextlib import suppress

import pytest

from cannery import Network, Principal, Reject, UsageError
from support import puppet as do
from support import wat
from support.puppet import REPLY, Puppet, call, see
from support.tally import tally
from support.wat import canister, query, update, words

ALICE, BOB = Principal.named("alice"), Principal.named("bob")
FACTS = "Caller", "Certificate", "Variables", "Balance", "LiquidBalance", "Time", "Version"


def hits(net, ask):
    before = net.query_stats.hits
    ask()
    return net.query_stats.hits - before


def story(finished):
    """All that can be known of a query."""
    return finished._exchange.answer(), finished.instructions, finished._exchange.trace()


def test_a_query_is_run_once_until_its_canister_changes(cast):
    net, a, b = cast(2)
    assert [hits(net, a.journal), hits(net, a.journal)] == [0, 1]

    b.run(do.note("elsewhere"), REPLY)
    net.advance(3600)
    with net.caller(ALICE):
        assert hits(net, a.journal) == 1

    a.run(do.note("here"), REPLY)
    assert hits(net, a.journal) == 0
    assert a.journal() == ["here"]


@pytest.mark.parametrize(
    ("fact", "change"),
    [
        ("Time", lambda net, a: net.tick()),
        ("Certificate", lambda net, a: net.tick()),
        ("Balance", lambda net, a: net.advance(3600)),
        ("LiquidBalance", lambda net, a: net.advance(3600)),
        ("Version", lambda net, a: net.management.start_canister({"canister_id": a.id})),
    ],
)
def test_an_input_matters_only_to_a_query_that_read_it(cast, fact, change):
    net, a = cast(1)
    before = a.read(see(fact), REPLY)
    a.journal()
    assert hits(net, lambda: a.read(see(fact), REPLY)) == 1

    change(net, a)

    assert a.read(see(fact), REPLY) != before
    assert hits(net, a.journal) == 1


def test_callers_have_entries_of_their_own_if_it_asks_who_they_are(cast):
    net, a = cast(1)
    for _ in range(2):
        for caller in ALICE, BOB:
            with net.caller(caller):
                assert a.read(see("Caller"), REPLY) == [caller]
    assert (net.query_stats.hits, net.query_stats.misses) == (2, 2)


def test_a_cached_trap_shows_its_backtrace_only_to_a_controller(cast):
    net, a = cast(1)

    def message(caller):
        with pytest.raises(Reject) as caught:
            Puppet(net.canister(a, caller=caller)).read(do.trap("no"))
        return caught.value.message

    owner = Principal.named("default")
    assert ["Backtrace" in message(it) for it in (owner, ALICE, owner)] == [True, False, True]
    assert net.query_stats.hits == 1


def test_a_hit_prints_and_is_refused_as_a_fresh_run_would_be(cast):
    printed = []
    net, a = cast(1, on_print=lambda _, text: printed.append(text))
    for _ in range(2):
        a.read(do.say("hello"), REPLY)
    assert (printed, net.query_stats.hits) == ([b"hello"] * 2, 1)

    net.management.stop_canister({"canister_id": a.id})
    with pytest.raises(Reject, match="stopped"):
        a.read(do.say("hello"), REPLY)


def test_forks_at_the_same_version_do_not_answer_for_each_other(cast):
    net, a = cast(1)
    a.journal()
    forks = {text: Puppet(net.fork().canister(a)) for text in ("left", "right")}
    assert hits(net, forks["left"].journal) == 1
    for text, fork in forks.items():
        fork.run(do.note(text), REPLY)

    assert [it.journal() for it in (*forks.values(), a)] == [["left"], ["right"], []]


def test_a_composite_query_runs_again_only_from_the_call_that_changed(cast):
    net, a, b, c = cast(3, query_workers=1)
    script = [call(it, method="journal", arg=b"DIDL\0\0", then=[]) for it in (b, c)]
    script += [call(b, see("Caller"), REPLY, method="read", then=[REPLY])]
    a.compose(*script)
    assert hits(net, lambda: a.compose(*script)) == 1

    c.run(do.note("new"), REPLY)

    assert a.compose(*script) == [[], ["new"], [a.id]]


def test_the_cache_keeps_to_its_size_and_drops_the_oldest():
    net = Network(query_cache_mib=1)
    large = net.deploy(canister(query("get", "(call $reply (iN.const 0) (iN.const 60000))")))
    for number in range(100):
        net.query(large, "get", words(number))

    stats = net.query_stats
    assert 10 < stats.entries < 18
    assert 60_000 * stats.entries < stats.bytes <= 1 << 20
    assert [hits(net, lambda it=it: net.query(large, "get", words(it))) for it in (99, 0)] == [1, 0]


def test_an_entry_counts_the_page_by_which_it_knows_a_small_memory():
    net = Network()
    counter = net.deploy(tally())
    counter.add(1)

    assert counter.total() == 1
    assert net.query_stats.bytes > 4096 * net.query_stats.entries > 0


def test_a_stand_in_is_asked_every_time(tmp_path):
    class Clock:
        def now(self):
            return len(list(tmp_path.iterdir()))

    clock = Network().stand_in(Clock(), "service : { now : () -> (nat) query }")
    assert clock.now() == 0
    (tmp_path / "tick").touch()
    assert clock.now() == 1


@pytest.mark.parametrize("options", [{"query_cache_mib": -1}, {"query_workers": 0}])
def test_sizes_are_checked(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        Network(**options)


def every_function():
    """A query for each function of the System API, which replies with all that it was told."""
    for name in wat.IC0 | wat.IC0_WASM32_ONLY:
        parameters, results = wat.signature(name)
        size = f"(call ${name.removesuffix('copy')}size)"
        is_copy = name.endswith("_copy") and len(parameters) == 3
        use = f"(call ${name} (iN.const 8) (iN.const 0) {size})" if is_copy else wat.ic0(name)
        if results:
            use = f"({results[0].replace('iN', 'i32')}.store (iN.const 0) {use})"
        yield name, query(name, use, "(call $reply (iN.const 0) (iN.const 1024))")


def test_no_function_of_the_system_api_gets_a_stale_answer():
    names, queries = zip(*every_function(), strict=True)
    module = canister(*queries, update("certify", wat.ic0("certified_data_set", 0, 4), wat.REPLY))

    def history(net):
        target = net.deploy(module)
        own = {"canister_id": target.id}
        variables = {"environment_variables": [{"name": "", "value": "set"}]}
        for change in (
            lambda: None,
            lambda: net.advance(3600),
            lambda: net.update(target, "certify"),
            lambda: net.management.provisional_top_up_canister({**own, "amount": 7}),
            lambda: net.management.update_settings({**own, "settings": variables}),
        ):
            change()
            for caller in Principal.named("default"), ALICE:
                for name in names:
                    with net.caller(caller):
                        yield name, story(net._call_raw("query", target, name, b""))

    cached = Network()
    assert list(history(cached)) == list(history(Network(query_cache_mib=0)))
    assert cached.query_stats.hits > len(names)


def random_script(rng, puppets, depth):
    """Few enough are possible that the same ones come up again."""
    steps = [rng.choice([do.say("hi"), do.note("seen"), see("Counter", 1), *map(see, FACTS)])]
    for _ in range(rng.choice([0, 2, 3]) if depth else 0):
        method, inner = rng.choice([("read", 0), ("compose", depth - 1)])
        then = rng.choice([[], [], [see("Counter", 1)], [do.trap("late")], [do.scribble(1)]])
        nested = random_script(rng, puppets, inner)
        steps.append(call(rng.choice(puppets), *nested, method=method, then=then))
    if len(steps) > 1:
        return [*steps, call(puppets[0], method="journal", arg=b"DIDL\0\0", then=[REPLY])]
    return [*steps, rng.choice([REPLY, REPLY, REPLY, do.trap("no"), do.reject("no")])]


def random_history(seed, net, puppets, module):
    rng, nets = random.Random(seed), [net]
    scripts = [(rng.choice(puppets), depth) for depth in (0, 0, 0, 1, 1, 2)]
    scripts = [(it, depth, random_script(rng, puppets, depth)) for it, depth in scripts]

    def change(net, puppet):
        own = {"canister_id": puppet.id}
        variables = [{"name": "A", "value": str(rng.random())}]
        settings = rng.choice([{"environment_variables": variables}, {"freezing_threshold": 99}])
        rng.choice(
            [
                lambda: puppet.run(do.note(str(rng.random())), REPLY),
                lambda: puppet.run(do.certify(rng.randbytes(4)), do.scribble(1), REPLY),
                lambda: puppet.run(do.note("undone"), do.trap("no")),
                lambda: net.upgrade(puppet, module, []),
                lambda: net.advance(rng.choice([1, 3600])),
                lambda: net.management.update_settings({**own, "settings": settings}),
                lambda: net.management.provisional_top_up_canister({**own, "amount": 1}),
                lambda: nets.append(net.fork()),
            ]
        )()

    def ask(net):
        for puppet, depth, script in rng.sample(scripts, 4):
            handle = net.canister(puppet, caller=rng.choice([ALICE, Principal.named("default")]))
            yield story((handle.compose if depth else handle.read).call(script))

    for _ in range(25):
        net = rng.choice(nets)
        with suppress(Reject):
            change(net, Puppet(net.canister(rng.choice(puppets))))
        yield from ask(net)
        if rng.random() < 0.2:
            with net.rollback():
                with suppress(Reject):
                    Puppet(net.canister(puppets[0])).run(do.note("for a while"), REPLY)
                yield from ask(net)
    yield [it.state_hash() for it in nets]


@pytest.mark.parametrize("seed", range(8))
def test_cached_and_fresh_answers_agree_over_random_histories(cast, puppet_wasm, seed):
    cached, *puppets = cast(3)
    fresh, *_ = cast(3, query_cache_mib=0, query_workers=1)

    stories = [list(random_history(seed, it, puppets, puppet_wasm)) for it in (cached, fresh)]

    assert stories[0] == stories[1]
    assert (cached.query_stats.hits > 0, fresh.query_stats.hits) == (True, 0)
