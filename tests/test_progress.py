import sys
from types import SimpleNamespace

import pytest

from bayesreg.messages import progress
from bayesreg.messages.progress import Progress


def test_only_the_outer_job_shows_a_bar(capsys):
    with Progress("Outer", 4, wanted=True) as bar, Progress("Inner", 2, wanted=True):
        bar.advance(3)
    shown = capsys.readouterr()
    assert "Outer" in shown.err and "75%" in shown.err and "Inner" not in shown.err and not shown.out


@pytest.mark.parametrize(("terminal", "quiet", "shown"), [(True, 0, True), (True, 1000, False), (False, 0, False)])
def test_by_default_only_a_long_job_on_a_terminal_shows(terminal, quiet, shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", quiet)
    with Progress("Working") as bar:
        if shown:
            bar._timer.join()
    assert ("Working" in capsys.readouterr().err) == shown


def test_an_interrupted_job_gives_the_display_back(capsys):
    with pytest.raises(KeyboardInterrupt), Progress("First", 1, wanted=True):
        raise KeyboardInterrupt
    with Progress("Second", 1, wanted=True):
        pass
    assert "Second" in capsys.readouterr().err


def test_in_a_notebook_the_bar_is_html_and_leaves_nothing(monkeypatch, capsys):
    shown = []
    output = SimpleNamespace(update=lambda data, raw: shown.append(data["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel="running")))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=lambda *data, **options: output))
    with Progress("a < b", 4000, wanted=True) as bar:
        bar.advance(1)
        bar.advance(2999)
    assert shown == [*(f'<progress value="{share}"></progress> a &lt; b' for share in ("0.00", "0.75")), ""]
    assert capsys.readouterr().err == ""
