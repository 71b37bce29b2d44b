"""Remakes the manual's figures, and the pages that show an example's outputs, by running the examples.

``python docs/render.py`` runs them all; give names, such as ``tutorial``, for some. In a script, "# %%" starts a cell,
whose opening comments are the page's prose. A lesson's page is written directly, and only its output is replaced.
"""

import io
import itertools
import os
import re
import runpy
import sys
import tempfile
import textwrap
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parent
EXAMPLES = DOCS.parent / "examples"
NARRATED = [EXAMPLES / "tutorial.py", *sorted(EXAMPLES.glob("case_*.py"))]


def page_of(script: Path) -> Path:
    return DOCS / f"{script.stem.replace('_', '-')}.md"


def cells(text: str) -> Iterator[tuple[str, str]]:
    """Each one's prose and code."""
    for cell in text.split("\n# %%\n")[1:]:
        lines = cell.splitlines()
        prose = list(itertools.takewhile(lambda line: line.startswith("#"), lines))
        yield "\n".join(line[2:] for line in prose), "\n".join(lines[len(prose) :]).strip()


def compose(script: Path, outputs: Callable[[str], list[str]]) -> str:
    text = script.read_text(encoding="utf-8")
    how = f'To run it: `pip install ".[examples]"`, then `python examples/{script.name}`.'
    parts = ["# " + text.split('"""')[1].strip(), how]
    for prose, code in cells(text):
        parts += [prose] * bool(prose) + ([f"```python\n{code}\n```", *outputs(code)] if code else [])
    return "\n\n".join(parts) + "\n"


def keep_figures() -> Iterator[str]:
    """Those in the current folder. With few colours a file is a third of the size."""
    from PIL import Image

    for path in sorted(Path().glob("*.png")):
        Image.open(path).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(DOCS / "figures" / path.name)
        path.unlink()
        yield path.name


def printed_by(code: str, names: dict[str, Any]) -> str:
    """With our warnings, and without the file names that Python would put before them."""
    from bayesreg import ConvergenceWarning, ModelWarning

    def show(message: Any, category: type, *where: Any) -> None:
        if category in (ModelWarning, ConvergenceWarning):
            print(textwrap.fill(f"{category.__name__}: {message}", 96))

    with redirect_stdout(printed := io.StringIO()), warnings.catch_warnings(action="always"):
        warnings.showwarning = show  # type: ignore[assignment]
        exec(code, names)
    return "\n".join(line.rstrip() for line in printed.getvalue().rstrip().splitlines())


def narrate(script: Path) -> None:
    names: dict[str, Any] = {"__name__": "__main__"}

    def outputs(code: str) -> list[str]:
        text = printed_by(code, names)
        figures = [f"![The figure that this code draws](figures/{name})" for name in keep_figures()]
        return [f"```text\n{text}\n```"] * bool(text) + figures

    page_of(script).write_text(compose(script, outputs), encoding="utf-8")


def teach(script: Path) -> None:
    runpy.run_path(str(script))["main"]()
    list(keep_figures())
    page = DOCS / "lessons" / page_of(script).name.removeprefix("lesson-")
    before, code, _, after = re.split(r"```python\n(.*?)```\n\n```text\n(.*?)```", page.read_text("utf-8"), flags=re.S)
    page.write_text(f"{before}```python\n{code}```\n\n```text\n{printed_by(code, {})}\n```{after}", encoding="utf-8")


def introduce(readme: Path) -> None:
    printed_by(readme.read_text("utf-8").split("```python\n")[1].split("```")[0], {})
    list(keep_figures())


def main(names: list[str]) -> None:
    os.environ["MPLBACKEND"] = "agg"
    jobs = {DOCS.parent / "README.md": introduce} | dict.fromkeys(NARRATED, narrate)
    for script, job in (jobs | dict.fromkeys(sorted(EXAMPLES.glob("lesson_*.py")), teach)).items():
        if not names or script.stem.startswith(tuple(names)):
            print(script.name, file=sys.stderr)
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                job(script)


if __name__ == "__main__":
    main(sys.argv[1:])
