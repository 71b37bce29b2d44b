"""What the checks of a fit found."""

from typing import TYPE_CHECKING, Any

from bayesreg.analysis.checks.checking import problems
from bayesreg.analysis.checks.observations import Observations
from bayesreg.analysis.checks.printout import check_printout
from bayesreg.analysis.checks.residuals import Residuals
from bayesreg.analysis.checks.wording import meaning
from bayesreg.records.base import Record, record
from bayesreg.records.findings import Findings
from bayesreg.records.training import Training

if TYPE_CHECKING:
    import pandas as pd


@record
class Check(Record):
    """Whether the model describes the rows. Print it, or plot it.

    Attributes
    ----------
    problems : list of str
        Each misfit that is both beyond chance and large enough to change an interval, worst first, with its remedy.
        One that only follows from another is left to ``table``. Empty if there is none.
    """

    training: Training
    findings: Findings
    rows: Observations | None  # This and the rest are as in ``Examined``.
    residuals: Residuals | None
    new: bool
    about: str

    @property
    def problems(self) -> list[str]:
        return problems(self.training, self.findings, self.new)

    @property
    def table(self) -> "pd.DataFrame":
        """A new frame with a row for each check that applies.

        The columns are its ``figure``, what is ``expected`` of a right model, the ``p_value`` of the gap, whether it
        is a ``problem``, and the figure's ``meaning``.
        """
        import pandas as pd

        checks, family = self.findings.checks, self.training.family
        return pd.DataFrame(
            [(float(f.figure), float(f.expected), float(f.p_value), f.problem, meaning(f, family)) for f in checks],
            index=pd.Index([finding.check for finding in checks], name="check"),
            columns=["figure", "expected", "p_value", "problem", "meaning"],
        )

    def plot(self, ax: Any = None) -> Any:
        """Four panels, on the four Axes in ``ax`` or on a new figure. Returns the Axes.

        They show the residuals against normal quantiles, against the predictions and against the most curved column,
        and then the coverage of 95% intervals or, for classes, the calibration of the probabilities.

        Parameters
        ----------
        ax : four matplotlib Axes, optional

        Returns
        -------
        array of matplotlib Axes

        Examples
        --------
        >>> import bayesreg as br
        >>> from sklearn.datasets import load_diabetes
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> post = br.Model(X, y).sample(seed=0)
        >>> post.check().plot().size
        4
        """
        from bayesreg.plots.checks import plot_checks

        return plot_checks(self, ax)

    def __repr__(self) -> str:
        return check_printout(self).text()

    def _repr_html_(self) -> str:
        return check_printout(self).html()
