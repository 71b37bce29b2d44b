"""A Sphinx extension that makes the manual's notebooks from the scripts in examples/, and writes the explorer."""

import re
from pathlib import Path

import jupytext
import nbformat

DOCS = Path(__file__).parent
SCRIPTS = [path for path in sorted(DOCS.parent.glob("examples/*.py")) if path.read_text("utf-8").startswith("# %%")]
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# It runs unseen before each page, so that outputs show neither the builder's file names nor its first compilation.
PRELUDE = """
import textwrap, warnings
from bayesreg.compiled.decorators import NOTICE
NOTICE.shown = True
warnings.formatwarning = lambda message, kind, *where: textwrap.fill(f"{kind.__name__}: {message}", 90) + "\\n"
"""


def notebook(script, link):
    """``link`` rewrites each of its relative links."""
    book = jupytext.read(script, fmt="py:percent")
    book.metadata = {"kernelspec": KERNEL}
    for number, cell in enumerate(book.cells):
        cell.id = str(number)  # Not random, so that an unchanged lesson is not run again.
        cell.metadata = {"tags": cell.metadata["tags"]} if "tags" in cell.metadata else {}
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\[([^]]*)\]\((?!http)([^)]*\.(?:md|py)[^)]*)\)", link, cell.source)
    return book


def page(script):
    book = notebook(script, lambda link: link[0].replace("../docs/", "../").replace(".py)", ".ipynb)"))
    title, text = book.cells[0].source.split("\n", 1)
    download = f'<a href="../_static/{script.stem}.ipynb" download>Download this notebook</a>'
    book.cells[0].source = f"{title}\n\n{download}, or run `python examples/{script.name}`.\n{text}"
    book.cells.insert(1, nbformat.v4.new_code_cell(PRELUDE, id="prelude", metadata={"tags": ["remove-cell"]}))
    return book


def write_if_changed(path, text):
    path.parent.mkdir(exist_ok=True)
    if not path.exists() or path.read_text("utf-8") != text:
        path.write_text(text, "utf-8")


def generate(app, config):
    from bayesreg.explorer import Explorer
    from bayesreg.explorer.frames import compute_frames
    from bayesreg.explorer.scenes import made_up_scenes

    for script in SCRIPTS:
        name = f"{script.stem}.ipynb"
        write_if_changed(DOCS / "notebooks" / name, nbformat.writes(page(script)))
        write_if_changed(DOCS / "_generated" / name, nbformat.writes(notebook(script, r"\1")))
    explorer, sources = DOCS / "_generated/explorer.html", DOCS.parent.glob("bayesreg/explorer/*.*")
    if not explorer.exists() or explorer.stat().st_mtime < max(path.stat().st_mtime for path in sources):
        Explorer(compute_frames(made_up_scenes())).save(explorer)


def link_to_notebooks(app, name, source):
    """In the repository, pages link to the scripts themselves."""
    source[0] = re.sub(r"\]\((?:\.\./)+examples/(\w+)\.py\)", r"](/notebooks/\1.ipynb)", source[0])


def setup(app):
    app.connect("config-inited", generate)
    app.connect("source-read", link_to_notebooks)
