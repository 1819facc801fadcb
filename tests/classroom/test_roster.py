import pytest

from cannery import ProjectError
from cannery.workshop.classroom.roster import read_roster

NAMES = ["Zoë Ünal", "José Núñez", "Ada Byron"]
PLAIN = "Zoë Ünal\nJosé Núñez\nAda Byron\n"
TABLE = "id,Name,mail\n1,Zoë Ünal,z@example.com\n2,José Núñez,\n3,Ada Byron,a@example.com\n"


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace("ë", "e\u0308").replace(" ", "\u00a0").encode(),
        f"Spring term\n\n{PLAIN}\n\n".encode(),
        f"# Exported today\n{PLAIN}".encode(),
        TABLE.replace("id", "#").encode(),
        f"Student:\n{PLAIN}".encode("cp1252"),
        TABLE.encode("utf-8-sig"),
        TABLE.replace(",", "\t").encode("utf-16"),
        f"sep=;\nSpring term, room 4;;\n;;\n{TABLE.replace(',', ';')};;\n".encode("utf-8-sig"),
        "Surname,First name\r\nÜnal,Zoë\r\n,\r\n Núñez , José\r\nByron,Ada".encode(),
    ],
    ids=range(11),
)
def test_it_loads_like_a_clean_one(write, content):
    assert read_roster(write("roster.csv", content)) == NAMES


def test_a_comma_under_a_single_heading_is_part_of_the_name(write):
    assert read_roster(write("roster.csv", "name\nByron, Ada\n")) == ["Byron, Ada"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "has no names"),
        (b"PK\3\4", "is a workbook"),
        (b"\x81\x8d", "unknown encoding"),
        ("1,Ada\n2,Bo\n", "roster.csv:1: There are several columns"),
        ("name\nJosé\nBo\njose\n", "roster.csv:4: 'jose' is on line 2 too"),
        ("name\nAda\x1b[0m\n", "roster.csv:2: .* cannot be shown"),
    ],
)
def test_what_cannot_be_read_says_why(write, content, words):
    with pytest.raises(ProjectError, match=words):
        read_roster(write("roster.csv", content))
