import pytest

from cannery.workshop.classroom.markup import action, tree


def test_html_stays_text_and_only_web_links_are_links():
    [(tag, _, children)] = tree("<b>a</b> [b](mailto:x) ![c](https://example.com/c.png)")

    assert (tag, "".join(children)) == ("p", "<b>a</b> b c")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cannery deploy  # again", {"kind": "deploy", "reinstall": False}),
        ("cannery deploy --mode reinstall", {"kind": "deploy", "reinstall": True}),
        (
            "cannery call a b '(1)' --trace --identity anonymous",
            {"kind": "call", "name": "a", "method": "b", "arguments": "(1)", "anonymous": True},
        ),
        ("cannery call a b --update", None),
        ("cannery call a b '(1", None),
        ("cannery fault heal", None),
    ],
)
def test_which_commands_become_buttons(command, expected):
    assert action(command) == expected
