"""The student's page and the teacher's board, in Chromium."""

import pytest

from support.classroom import FIRST, solution, teaching
from support.node import chromium
from support.tally import eventually, tally

CODE = "document.querySelector('#code').value"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A new browser profile. No page may throw, or ask anything of another machine."""
    browser.reset({"viewport": {"width": 1366, "height": 768}})
    yield browser
    seen = browser.seen()
    browser.reset()
    assert seen["errors"] == []
    assert len(seen["origins"]) == 1


def saying(selector, text):
    return f"{selector}:has-text('{text}')"


def test_from_joining_to_a_pass_on_the_board(room, page):
    page.open(room.link)
    page.fill("[name=name]", "Grace")
    page.press("Enter")
    starter = page.wait("#code") or page.evaluate(CODE)

    page.fill("#code", starter.replace("world", "class"))
    page.click("#deploy")
    page.wait(saying("#outcome", "Installed greeter"))
    assert page.texts("#method option") == ["greet (query)"]
    page.fill("form.method [aria-label='argument 1']", "Ada")
    page.click("form.method .primary")
    page.wait(saying("#calls .answer", "Hello, class!"))
    page.wait(saying("#calls", "Bill"))

    page.click("#check")
    assert "0 of 2 checks" in page.text("#verdict")
    assert "It should reply 'Hello, Ada!'" in page.text("#checks")

    page.fill("#code", solution())
    page.click("#check")
    page.wait(saying("#verdict", "2 of 2 checks"))
    page.reload()
    page.wait("nav a.passed")
    assert page.evaluate(CODE) == solution()

    page.open(room.board_link())
    page.click(f"{saying('#students tr', 'Grace')} a.passed")
    page.wait(saying("main .listing", "def whoami"))
    assert "Hello, class!" in page.text("main table")


def test_a_wrong_code_is_told_in_the_form(room, page):
    page.open(room.url)
    page.fill("[name=code]", "WRONG")
    page.fill("[name=name]", "Eve")
    page.press("Enter")

    assert page.text(".problem:not(:empty)") == "That is not this class's code."


def test_the_editor_indents_undoes_and_marks_the_line_of_an_error(page, ada):
    page.open(ada.get()["link"])
    page.fill("#code", "")
    page.type("def f():\nreturn 1\nx = (")
    assert page.evaluate(CODE) == "def f():\n    return 1\nx = ("

    page.press("Control+Enter")
    assert "SyntaxError" in page.text("#outcome")
    assert page.text(".editor .marked").strip() == "x = ("

    page.press("Control+/")
    assert page.evaluate(CODE).endswith("# x = (")
    page.press("Control+z")
    assert page.evaluate(CODE).endswith("\nx = (")


def test_a_lessons_commands_run_in_the_page(page, ada):
    page.open(ada.get()["link"])

    page.click("[aria-label='Run: cannery deploy']")
    page.wait(saying("#outcome", "Installed"))
    page.click("[aria-label^='Run: cannery call greeter greet']")

    page.wait(saying("#calls .answer", "Hello, world!"))


def test_starting_again_works_from_the_tab_of_a_given_file(page, ada):
    ada.post("/lessons/calls/draft", code="# mine", revision=0)
    page.open(ada.get()["link"])
    page.click(saying("[aria-label=Code] .tab", "warehouse.py"))

    page.click(saying("button", "Start again"))
    page.click("dialog .primary")

    starter = ada.get("/lessons/calls")["starter"]
    assert eventually(lambda: ada.get("/lessons/calls")["revision"] == 2)
    assert page.evaluate(CODE) == ada.get("/lessons/calls")["code"] == starter


def test_what_is_typed_while_the_server_is_down_reaches_it_later(cli, page):
    with teaching(cli) as room:
        ada = room.join("Ada")
        page.open(ada.get()["link"])
        page.wait("#code")
        room.stop()
        page.fill("#code", "# in the dark")
        page.wait(saying("#saved", "Kept in this browser"))
        page.open("about:blank")

        room.start()
        page.open(room.url)

        page.wait(saying("#saved", "Saved"))
        assert page.evaluate(CODE) == ada.get(f"/lessons/{FIRST}")["code"] == "# in the dark"


def test_a_change_from_another_tab_is_taken_up(page, ada):
    page.open(ada.get()["link"])
    page.wait("#code")

    ada.post(f"/lessons/{FIRST}/draft", code="# elsewhere", revision=0)

    assert eventually(lambda: page.evaluate(CODE) == "# elsewhere")


def test_names_code_and_answers_stay_text(room, page):
    markup = "<img src=x onerror=alert(1)>"
    eve = room.join(markup)
    eve.call(eve.deploy(tally()), "echo", f'("{markup}")')
    eve.submit("deploy", f"raise ValueError('{markup}')")

    page.open(eve.get()["link"])
    assert page.text("#me") == markup
    page.open(room.board_link())
    page.click(f"#students a:text-is('{markup}')")

    assert markup in page.text("#trouble")
    assert page.text("main").count(markup) >= 5
    assert page.texts("main img") == []


def test_the_board_is_locked_without_its_link(room, page, ada):
    page.open(ada.get()["link"])
    page.open(f"{room.url}/board")

    assert page.text("main h1") == "This board is the teacher's"


def test_the_boards_controls(room, page, ada):
    page.open(room.board_link())
    page.click(saying("button", "Invite"))
    assert page.text("#join-code").replace(" ", "") == room.code
    page.press("Escape")

    page.click(f"#students a:text-is('{ada.get()['name']}')")
    page.click(saying("button", "Top up"))
    page.click("dialog .primary")
    assert eventually(lambda: int(ada.get()["cycles"]) == 60 * 10**12)

    page.click("#pause")
    assert eventually(lambda: ada.get()["clock"]["is_paused"])
