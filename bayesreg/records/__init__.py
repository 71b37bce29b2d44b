"""What a mode, a posterior and a path are, as frozen values in the user's units. ``analysis`` works from them."""

from bayesreg.records.base import Record
from bayesreg.records.baseline import Baseline
from bayesreg.records.draws import FlatDraws
from bayesreg.records.findings import RARE, Finding, Findings
from bayesreg.records.mode import ModeRecord
from bayesreg.records.path import CrossValidationRecord, PathRecord
from bayesreg.records.posterior import Candidates, FitRecord, JointPrior, PosteriorRecord, Refit, already_found
from bayesreg.records.run import ESS_PER_CHAIN, ApproximateRun, Run
from bayesreg.records.selection import SelectionRecord, Step
from bayesreg.records.setting import Setting, event_note
