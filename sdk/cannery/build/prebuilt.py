"""The `pre-built` step: a module from a file or a URL, checked against its hash."""

from cannery.build.downloads import download, download_pinned, verified
from cannery.files import read_bytes, shown
from cannery.project.steps import PrebuiltStep


def read_prebuilt(step: PrebuiltStep) -> bytes:
    if step.path:
        return verified(read_bytes(step.path), step.sha256, shown(step.path))
    assert step.url, "a step has a path or a URL"
    if step.sha256 is None:
        return download(step.url)
    return download_pinned(step.url, step.sha256).read_bytes()
