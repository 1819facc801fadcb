"""`net` is a network in this process, and `canisters` is the project, deployed on it once.

Each test starts from that same state.
"""

import pytest


@pytest.fixture
def app(canisters):
    return canisters["{{name}}"]


def request(method, url):
    return {"method": method, "url": url, "headers": [], "body": b""}


def test_the_page_comes_with_a_certificate(app):
    page = app.http_request(request("GET", "/"))

    assert page["status_code"] == 200
    assert b"<button" in page["body"]
    assert "IC-Certificate" in dict(page["headers"])
    assert app.http_request(request("GET", "/nowhere"))["status_code"] == 404


def test_a_click_is_counted_and_survives_an_upgrade(net, app):
    click = request("POST", "/increment")

    assert app.http_request(click)["upgrade"]
    app.http_request_update(click)
    net.upgrade(app, "{{name}}")

    assert app.count() == 1
    assert app.http_request(request("GET", "/count"))["body"] == b"1"
