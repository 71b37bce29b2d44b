"""The public interface as data, and the ways in which a later one can break programs written against an earlier one.

``interface.json`` describes the first release, and ``interface_2.json`` the second. Neither is written again. The
first lists every public name; the second lists those that the manual documents, and only they are promised.
"""

import inspect
import json
import pkgutil
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import bayesreg as br
from bayesreg import cli
from bayesreg.responses import ROLES
from tests.release.fits import NEW_ROWS
from tests.release.fits_2 import SAVED

FIRST, SECOND = Path(__file__).with_name("interface.json"), Path(__file__).with_name("interface_2.json")
_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters(function):
    """Each one's name, kind and default; the default is None if it must be given."""
    found = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found]


def signature_breaks(old, new):
    by_name = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if kind.startswith("VAR_"):
            if kind not in [each[1] for each in new]:
                yield f"no longer takes any number of {name}"
        elif name in ROLES and name not in by_name and kind == "KEYWORD_ONLY" and new[-1][1] == "VAR_KEYWORD":
            continue  # The response's further columns are taken as **columns.
        elif name not in by_name or by_name[name][1] not in (kind, "POSITIONAL_OR_KEYWORD"):
            yield f"no longer takes {name} as it did"
        elif kind in _BY_POSITION and by_name[name][0] != place:
            yield f"has moved {name}"
        elif default is not None and by_name[name][2] != default:
            yield f"has changed the default of {name} from {default} to {by_name[name][2]}"
    known = [name for name, _, _ in old]
    for name, kind, default in new:
        if name not in known and default is None and not kind.startswith("VAR_"):
            yield f"requires the new {name}"


def describe_name(path):
    """Results are not constructed by users, so their constructors are free to change."""
    value = pkgutil.resolve_name(path)
    is_result = inspect.isclass(value) and value.__module__.startswith("bayesreg.results")
    is_warning = inspect.isclass(value) and issubclass(value, Warning)
    return parameters(value) if callable(value) and not (is_result or is_warning or inspect.isabstract(value)) else None


def examples():
    """One object of each kind that users hold. Attributes are set at run time, so classes alone would not show them."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    y = X["a"] + rng.normal(size=40)
    model = br.Model(X, y, br.Laplace(2.0))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        post = model.sample(100, seed=0)
        found = [model, post, post.mode, post.strength, post.compare(), post.loo(), post.select(), post.mode.scorer()]
        found += [model.path(3), model.cv(2, strengths=3), br.estimators.BayesianRegressor(draws=100).fit(X, y)]
        found += [br.estimators.BayesianClassifier(br.Laplace(1.0), inference="mode").fit(X, y > 0)]
        found += [post.check(), br.find_map(br.Model(X, y, br.Laplace(2.0), sigma=1).to_pymc())]
    found += [br.load(SAVED / "mode_cox.nc").survival(NEW_ROWS["frame"]["X"])]
    found += [br.serving.Scorer.load(SAVED / "scorer_multinomial.json")]
    found += [br.Flat(), br.GroupLaplace(), br.Differences(br.Laplace()), br.Blocks({"a": br.Flat()})]
    found += [br.Laplace(), br.Gaussian(), br.ElasticNet(), br.Bridge(power=1.5), br.MaxNorm(), br.SpikeSlab()]
    found += [br.Horseshoe(), br.LogNormal(0, 1), br.Gamma(1, 1), br.HalfStudentT(3, 1)]
    return {type(each).__name__: each for each in found}


def describe_members(value):
    """The parameters of each public method, and None for each attribute. What scikit-learn adds is its own to keep."""
    own = [vars(cls) for cls in type(value).__mro__ if cls.__module__.startswith("bayesreg")]
    names = {name for space in (vars(value), *own) for name in space if not re.match(r"_|set_\w+_request", name)}
    methods = [name for name in sorted(names) if inspect.isroutine(inspect.getattr_static(value, name))]
    members = {name: getattr(value, name, None) for name in methods}  # A cached property passes for a routine.
    return dict.fromkeys(sorted(names)) | {name: parameters(m) for name, m in members.items() if callable(m)}


def documented_members(value):
    """Those that the API reference shows, or that the class's docstring lists as an attribute or a parameter."""
    own = [cls for cls in type(value).__mro__ if cls.__module__.startswith("bayesreg")]
    headings = re.findall(r"^ *(\w[\w, ]*?)(?: : .*)?$", "\n".join(cls.__doc__ or "" for cls in own), re.MULTILINE)
    listed = {name for heading in headings for name in heading.split(", ")}
    members = describe_members(value)
    if type(value).__module__.startswith("bayesreg.estimators"):  # By scikit-learn's convention, all are public.
        return members
    if type(value).__module__.startswith(("bayesreg.priors", "bayesreg.core")):  # The reference shows these alone.
        shown = {"penalty", "logpdf", "sample", "to_pymc"}
    else:
        shown = {
            name for name in members if any(name in vars(cls) or name in inspect.get_annotations(cls) for cls in own)
        }
        shown -= {"specification", "from_specification", "record"}
    return {name: signature for name, signature in members.items() if name in listed | shown}


def member_breaks(old, new):
    for name, signature in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif (signature is None) != (new[name] is None):
            yield f"{name} has changed between an attribute and a method"
        elif signature is not None:
            yield from (f"{name} {problem}" for problem in signature_breaks(signature, new[name]))


def describe_flags(parser):
    """A positional argument goes by its place."""
    positionals = [action for action in parser._actions if not action.option_strings]
    return {
        flag: {
            "choices": action.choices and list(action.choices),
            "default": str(action.default),
            "values": action.nargs,
            "required": action.required,
        }
        for action in parser._actions
        for flag in action.option_strings or [f"argument {positionals.index(action) + 1}"]
    }


def describe_commands():
    parser = cli._parser()
    commands = next(action for action in parser._actions if action.dest == "command").choices
    return {"bayesreg": describe_flags(parser)} | {name: describe_flags(each) for name, each in commands.items()}


def flag_breaks(old, new):
    for flag, was in old.items():
        if (now := new.get(flag)) is None:
            yield f"{flag} is gone"
            continue
        if now["choices"] is not None and not (was["choices"] and set(was["choices"]) <= set(now["choices"])):
            yield f"{flag} has lost choices"
        yield from (f"{flag} has changed its {key}" for key in ("default", "values") if now[key] != was[key])
    for flag, now in new.items():
        if now["required"] and not old.get(flag, {}).get("required"):
            yield f"{flag} has become required"


def write():
    manual = (Path(br.__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    paths = [f"bayesreg.{name}" for name in dir(br)] + [f"bayesreg.plots.{name}" for name in br.plots.__all__]
    paths += [*re.findall(r"^::: (\S+)", manual, re.MULTILINE), "bayesreg.cli.main"]
    record = {
        "names": {path: describe_name(path) for path in sorted(paths)},
        "members": {name: documented_members(value) for name, value in examples().items()},
        "commands": describe_commands(),
    }
    with SECOND.open("x", encoding="utf-8") as file:
        file.write(_indented(record) + "\n")


def _indented(value, margin=""):
    """JSON with a line for each name."""
    if not isinstance(value, dict) or "required" in value:
        return json.dumps(value)
    lines = [f"{margin}  {json.dumps(key)}: {_indented(each, margin + '  ')}" for key, each in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{margin}}}"


if __name__ == "__main__":
    write()
