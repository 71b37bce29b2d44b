"""The README's example runs and does what its comments say."""

import re
from pathlib import Path

from matplotlib import pyplot


def test_example(capsys):
    pyplot.switch_backend("agg")
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", readme, re.DOTALL):
        exec(block, names)
    labels = [label.get_text() for label in pyplot.gca().get_yticklabels()]
    pyplot.close("all")
    assert 0 < (names["mode"].coef == 0).sum() < 10
    assert "exactly at zero" in capsys.readouterr().out
    assert labels == list(names["X"].columns)
