"""Pausing, stepping, moving time, faults and checkpoints, from the page."""

from support.tally import eventually, tally

FOCUSED = "document.activeElement.ariaLabel ?? document.activeElement.textContent"


def blocks(served):
    return [it["totals"]["blocks"] for it in served.ask("network")["subnets"]]


def tab_to(page, name):
    for _ in range(60):
        page.press("Tab")
        if page.evaluate(FOCUSED) == name:
            return
    raise AssertionError(f"Tab never reaches {name!r}.")


def test_a_call_on_a_paused_network_waits_for_a_step(page, served):
    kv = served.net.deploy(tally())
    page.open(served.address("canister", canister=kv.id))
    page.click("#pause")
    page.wait("#clock :text('Paused')")
    page.fill("[aria-label='argument 1']", "3")
    page.press("Enter")
    page.wait(".waiting")
    before = blocks(served)
    assert kv.total() == 0

    page.click("button:text-is('Step')")

    assert page.text(".answer pre") == "(3)"
    eventually(lambda: blocks(served) == [it + 1 for it in before])
    page.click("button:text-is('Resume')")
    page.wait("#clock :text('Running')")
    assert kv.add(1) == 4


def test_a_call_is_followed_round_by_round(page, served):
    caller, callee = (served.net.deploy(tally(), subnet=it) for it in range(2))
    page.open(served.address("canister", canister=caller.id))
    page.select("#method", "relay")
    page.fill("[aria-label='argument 2']", "add")
    page.fill("[aria-label='argument 1']", str(callee.id))
    served.order("pause")
    page.press("Enter")
    page.click(".waiting a")
    page.wait(".lost")

    for executions in (1, 2, 3):
        page.press("s")
        eventually(lambda count=executions: len(page.texts(".run")) == count)

    page.wait(".heading .badge:text-is('replied')")


def test_moving_time_fires_a_timer(page, served):
    kv = served.net.deploy(tally())
    kv.arm(47 * 3600 * 10**9)

    page.click("button:text-is('Move time')")
    page.fill("dialog input", "999999999")
    page.select("dialog select", "days")
    page.click("dialog .primary")
    assert "2554" in page.text("dialog .problem:visible")
    assert kv.total() == 0
    page.fill("dialog input", "2")
    page.click("dialog .primary")

    page.wait("#toast :text('Moved time forward by 2 days')")
    assert kv.total() == 1000


def test_faults_halt_a_subnet_until_one_is_healed(page, served):
    small = "[aria-label='Subnet small']"
    for node in (0, 3):
        page.click(f"{small} .node >> nth={node}")
        page.click("dialog .primary")
        page.wait(f"{small} .faults :text('Node {node} has crashed')")

    assert "Subnet small has halted" in page.text("#banners .bad")
    assert len(page.texts(f"{small} .node.bad")) == 2
    page.click("[aria-label='Heal: Node 0 has crashed']")
    page.wait("#clock :text('Running')")
    assert served.subnets()[1]["faults"] == [{"crash": {"node": 3}}]


def test_every_kind_of_fault_can_be_injected_and_healed(page, served):
    app, kinds = "[aria-label='Subnet app']", 8
    for place in range(kinds):
        page.click(f"{app} button:text('Inject')")
        page.select("dialog [name=kind]", page.texts("dialog [name=kind] option")[place])
        page.click("dialog .primary")
        page.wait("dialog", "detached")

    injected = {kind for fault in served.subnets()[0]["faults"] for kind in fault}
    assert len(injected) == kinds
    for left in range(kinds, 0, -1):
        eventually(lambda left=left: len(page.texts(f"{app} .faults li")) == left)
        page.click(f"{app} .faults button")
    eventually(lambda: served.subnets()[0]["faults"] == [])


def test_a_checkpoint_is_saved_and_restored(page, served):
    kv = served.net.deploy(tally())
    kv.add(1)
    page.open(served.address("checkpoints"))
    page.click("button:text('Save a checkpoint')")
    page.fill("dialog input", "../up")
    page.press("Enter")
    assert "../up" in page.text("dialog .problem:visible")
    page.fill("dialog input", "one")
    page.press("Enter")
    page.wait("td:text-is('one')")
    kv.add(1)

    page.click("[aria-label='Restore one']")
    page.click("dialog .danger")

    page.wait("td:text-is('before-restore-1')")
    assert kv.total() == 1


def test_it_all_works_by_keyboard(page, served):
    kv = served.name(served.net.deploy(tally()), "typist")
    page.press("2")
    page.wait("[type=search]")
    page.press("/")
    page.type("typist")  # Its letters are shortcuts too.
    eventually(lambda: page.texts("tbody a") == [str(kv.id)])
    tab_to(page, str(kv.id))
    page.press("Enter")
    page.wait("form.method")
    tab_to(page, "argument 1")
    page.type("12")
    kv.say("meanwhile")
    page.wait(".log pre")  # The page was drawn again, and kept the focus and the text.
    page.type("3\n")
    assert page.text(".answer pre") == "(123)"

    tab_to(page, "Trace and bill")
    page.press("Enter")
    page.wait(".sequence")
    tab_to(page, page.text(".step.request"))
    page.press("Space")
    assert "(123)" in page.text(".details")

    assert not served.is_paused()
    page.press("p")
    page.wait("#clock :text('Paused')")
    before = blocks(served)
    page.press("s")
    eventually(lambda: blocks(served) == [it + 1 for it in before])
    page.press("t")
    page.wait("dialog")
    page.press("Escape")
    page.wait("dialog", "detached")
