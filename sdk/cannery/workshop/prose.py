"""The little of Markdown's structure that a lesson depends on."""

from collections.abc import Collection

from markdown_it import MarkdownIt


def title(text: str) -> str | None:
    """The top-level heading that `text` begins with."""
    tokens = MarkdownIt().parse(text)
    return tokens[1].content if tokens and tokens[0].tag == "h1" else None


def sections(text: str) -> list[str]:
    """Each second-level heading, with what follows it."""
    lines = text.split("\n")
    starts = [
        token.map[0]
        for token in MarkdownIt().parse(text)
        if token.map and (token.type, token.tag, token.level) == ("heading_open", "h2", 0)
    ]
    ends = [*starts[1:], len(lines)]
    return ["\n".join(lines[start:end]).strip() for start, end in zip(starts, ends, strict=False)]


def without_code(text: str, languages: Collection[str]) -> str:
    """`text` less its fenced blocks in those languages."""
    lines = text.split("\n")
    for token in reversed(MarkdownIt().parse(text)):
        if token.map and token.type == "fence" and token.info.strip() in languages:
            start, end = token.map
            follows_a_gap = start > 0 and not lines[start - 1].strip()
            del lines[start - follows_a_gap : end]
    return "\n".join(lines).strip()
