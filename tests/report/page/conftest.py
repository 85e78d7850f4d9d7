import pytest

from tests.report.page.browser import chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser):
    """Fails the test on any script error, blocked resource or request for another file."""
    opened = browser.new_page()
    faults, requests = [], set()
    opened.on("pageerror", faults.append)
    opened.on("console", lambda message: faults.append(message.text))
    opened.on("request", lambda request: requests.add(request.url))
    yield opened
    opened.close()
    assert (faults, len(requests)) == ([], 1)
