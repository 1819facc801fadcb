"""The standard library and packages from PyPI, inside a canister. The host's are the reference."""

import ast
import textwrap
from importlib.metadata import version

import certifi
import pytest
from markdown_it import MarkdownIt

from cannery import Network
from support.console import Console

PROGRAMS = {
    "re": r"""
        re.sub(r"(?P<word>\w+)\s+(?P=word)", r"\g<word>", "naïve naïve Ωmega Ωmega", flags=re.I)
    """,
    "json": """
        json.dumps(json.loads('{"a": [1e400, 2.5, 100000000000000000000000], "é": null}'), indent=1)
    """,
    "dataclasses": """
        Point = dataclasses.make_dataclass("Point", ["x", "y"], order=True, frozen=True)
        [dataclasses.asdict(it) for it in sorted({Point(2, 1), Point(1, 9), Point(2, 1)})]
    """,
    "decimal": """
        import _decimal
        str(decimal.Context(prec=60).sqrt(2)), str(decimal.Decimal("1.10") + decimal.Decimal("2.2"))
    """,
    "datetime": """
        day = datetime.datetime.strptime("2024-02-28 23:30 +0530", "%Y-%m-%d %H:%M %z")
        (day + datetime.timedelta(days=36525)).astimezone(datetime.UTC).strftime("%A %d %B %Y %R")
    """,
    "hashlib": """
        names = "md5 sha1 sha224 sha256 sha512 sha3_256 blake2b blake2s".split()
        [hashlib.new(name, b"abc" * 1000).hexdigest() for name in names]
    """,
    "collections": """
        collections.Counter("mississippi").most_common(3), [*collections.deque(range(9), maxlen=2)]
    """,
    "gzip": "gzip.decompress(gzip.compress(b'ab' * 99))",
    "unicodedata": "unicodedata.name('ß'), 'Привет'.encode('koi8-r'), '日本'.encode('shift_jis')",
    "statistics": "round(statistics.stdev([1.5, 2.5, 2.5, 2.75, 3.25, 4.75]), 12)",
    "tomllib": "tomllib.loads('a.b = [1, 2]')",
}


@pytest.mark.parametrize("module", PROGRAMS)
def test_a_standard_module_agrees_with_the_hosts(module):
    source = f"import {module}\n{textwrap.dedent(PROGRAMS[module])}"
    *statements, last = ast.parse(source).body
    namespace = {"__name__": __name__}
    exec(ast.unparse(statements), namespace)

    assert Console()(source) == eval(ast.unparse(last), namespace)


def test_packages_from_pypi_come_with_their_requirements_data_and_metadata(write):
    main = write(
        "main.py",
        """
        import importlib.metadata

        import attrs
        import certifi
        from cannery.cdk import query

        @attrs.frozen
        class Post:
            text: str = attrs.field(converter=str.strip)

        @query
        def render(text: str) -> str:
            from markdown_it import MarkdownIt

            return MarkdownIt().render(Post(text).text)

        @query
        def certificates() -> str:
            return certifi.contents()

        @query
        def version(name: str) -> str:
            return importlib.metadata.version(name)
        """,
    )
    canister = Network().deploy(main)

    text = "# Hi &copy;\n\n*a* [b](http://example.com/é)"
    assert canister.render(f"    {text}") == MarkdownIt().render(text)
    assert canister.certificates() == certifi.contents()
    assert canister.version("mdurl") == version("mdurl")
