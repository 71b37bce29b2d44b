"""A table with its title and notes, for a terminal, a notebook or a page."""

import textwrap
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

WIDTH = 100
Cells = Sequence[str]


class TextTable(NamedTuple):
    header: Cells
    body: Sequence[Cells]
    foot: Sequence[Cells] = ()
    left: tuple[int, ...] = (0,)  # The columns of words. The others hold numbers, and are set to the right.

    def lines(self) -> list[str]:
        widths = [max(map(len, column)) for column in zip(self.header, *self.body, *self.foot, strict=True)]

        def line(cells: Cells) -> str:
            each = enumerate(zip(cells, widths, strict=True))
            return "  ".join(
                cell.ljust(width) if k in self.left else cell.rjust(width) for k, (cell, width) in each
            ).rstrip()

        parts = [[*map(line, part)] for part in ([self.header], self.body, self.foot) if part]
        rule = "-" * max(len(each) for part in parts for each in part)
        return [each for part in parts for each in (*part, rule)]


class Printout(NamedTuple):
    """``problems`` stand above the table, as they qualify it, and ``notes`` below."""

    title: str
    table: TextTable
    footnote: str = ""
    problems: Sequence[str] = ()
    notes: Sequence[str] = ()

    def text(self) -> str:
        table = [*self.table.lines(), *textwrap.wrap(self.footnote, WIDTH)]
        parts = [self.title], map(bullet, self.problems), table, map(bullet, self.notes)
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def html(self) -> str:
        return render("printout.html", printout=self)


def bullet(line: str) -> str:
    return textwrap.fill(line, WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)


@cache
def _templates() -> Any:
    import jinja2

    loader = jinja2.PackageLoader("bayesreg.rendering")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)
