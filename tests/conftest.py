import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

pytest.register_assert_rewrite(
    "tests.support.checks", "tests.support.command_line", "tests.support.quadrature", "tests.support.reference"
)

BROWSER_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=8000 --dump-dom"
)


def pytest_addoption(parser):
    parser.addoption("--share", metavar="K/N", help="run only the Kth of N even shares of the slow tests, modulo N")


def pytest_collection_modifyitems(config, items):
    """Every file's cases are dealt out in turn, so that each share has some of each."""
    if share := config.getoption("--share"):
        turn, shares = map(int, share.split("/"))
        chosen = [item for item in items if item.get_closest_marker("slow")][turn % shares :: shares]
        config.hook.pytest_deselected(items=list(set(items) - set(chosen)))
        items[:] = chosen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def browser(tmp_path):
    """The command that starts a headless one."""
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not found:
        stop = pytest.fail if os.environ.get("BAYESREG_REQUIRE_BROWSER") else pytest.skip
        stop("needs chromium, chromium-browser or google-chrome on PATH")
    program = [found, "--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else [found]
    return [*program, *BROWSER_FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}"]


@pytest.fixture
def visit(browser):
    """Opens a file in a headless browser, and returns the JSON that its script leaves in <pre id="report">."""

    def open_page(path):
        command = [*browser, path.as_uri()]
        dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
        return json.loads(html.unescape(re.search(r'<pre id="report">(.*?)</pre>', dom, re.DOTALL)[1]))

    return open_page
