"""Sphinx's settings. The built manual needs no network and no server."""

import logging
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "bayesreg"
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.intersphinx",
    "sphinx.ext.mathjax",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",
    "sphinx_copybutton",
    "notebooks",
]
exclude_patterns = ["_generated"]

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
nb_execution_mode, nb_execution_timeout, nb_execution_raise_on_error = "cache", 900, True
nb_execution_cache_path = str(Path(__file__).parents[1] / "build/notebooks")
nb_execution_in_temp = nb_merge_streams = True
nb_render_markdown_format = "myst"

autodoc_typehints, autodoc_member_order = "none", "bysource"
napoleon_google_docstring, napoleon_use_ivar, napoleon_use_rtype, napoleon_preprocess_types = False, True, False, False
suppress_warnings = ["ref.python"]  # A shape such as (classes, p) is no name, though two results have "classes".
add_module_names, toc_object_entries_show_parents = False, "hide"

intersphinx_timeout = 5
intersphinx_mapping = {
    "python": ("https://docs.python.org/3", None),
    "numpy": ("https://numpy.org/doc/stable", None),
    "pandas": ("https://pandas.pydata.org/docs", None),
    "matplotlib": ("https://matplotlib.org/stable", None),
    "sklearn": ("https://scikit-learn.org/stable", None),
    "pymc": ("https://www.pymc.io/projects/docs/en/stable", None),
}
# Without a network those libraries' names are plain text, which is no reason to fail the build.
logging.getLogger("sphinx.sphinx.ext.intersphinx").addFilter(lambda record: "failed to reach" not in str(record.msg))

html_theme, html_show_copyright, html_copy_source = "furo", False, False
html_static_path, html_css_files = ["manual.css", "_generated"], ["manual.css"]
html_show_search_summary = False  # It fetches each page, which a browser forbids from disk.

# The names that docstrings give to other libraries' types, and those under which their manuals list them.
_TYPES = {
    "array": "numpy.ndarray",
    "DataFrame": "pandas.DataFrame",
    "Axes": "matplotlib.axes.Axes",
    "matplotlib Axes": "matplotlib.axes.Axes",
}


def _use_full_name(app, environment, node, text):
    node["reftarget"] = _TYPES.get(node["reftarget"], node["reftarget"])


def setup(app):
    app.connect("missing-reference", _use_full_name, priority=100)
