"""Each lesson is its own test: it ends with its claims, and its solutions assert theirs."""

import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

LESSONS = sorted((Path(__file__).parents[1] / "examples").glob("lesson_*.py"))
QUICK = ("01", "03", "11", "13")


def solutions(lesson):
    return re.findall(r"<details><summary>Solution</summary>(.*?)</details>", lesson.read_text("utf-8"), re.DOTALL)


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize(
    "lesson",
    [pytest.param(each, id=each.stem, marks=() if each.stem[7:9] in QUICK else pytest.mark.slow) for each in LESSONS],
)
def test_its_claims_and_solutions_hold(lesson, in_tmp_path):
    pyplot.switch_backend("agg")
    pyplot.close("all")
    names = runpy.run_path(str(lesson))
    assert pyplot.get_fignums()
    for code in re.findall(r"```python\n(.*?)```", "".join(solutions(lesson)), re.DOTALL):
        exec(code, names)
    pyplot.close("all")


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.stem)
def test_it_has_a_derivation_claims_and_exercises(lesson):
    text = lesson.read_text("utf-8")
    assert "\n$$\n" in text and "\nassert " in text.split("## Exercises")[0]
    assert len(solutions(lesson)) in (2, 3)
