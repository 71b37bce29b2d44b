"""Programs written against a release's manual keep working, and the files that it saved keep their answers."""

import argparse
import json
import re
from pathlib import Path

import h5netcdf
import numpy as np
import pytest

import bayesreg as br
from bayesreg import cli
from tests.release import fits, fits_2, fits_3, interface

# Defaults that were changed on purpose, each with words that name the change in CHANGELOG.md. A key is a flag, as in
# "--seed", or a class, function or method with its argument, as in "Model(missing=)" or "cv(folds=)".
CHANGED_DEFAULTS: dict[str, str] = {
    "as_prior(correlated=)": "correlated=False",
    **dict.fromkeys(["Model(prior=)", "from_formula(prior=)"], "`prior=Laplace()`"),
    **{f"{name}(standardize=)": "`standardize=False`" for name in ("Model", "BayesianRegressor", "BayesianClassifier")},
    **{f"{name}(draws=)": "`draws=1000`" for name in ("sample", "BayesianRegressor", "BayesianClassifier")},
    "--prior": "`--prior laplace`",
    "--draws": "`--draws 1000`",
    "--no-standardize": "`--standardize`",
}

FIRST, SECOND = (json.loads(path.read_text(encoding="utf-8")) for path in (interface.FIRST, interface.SECOND))
EXPECTED = {
    folder / name: (expected, ask)
    for folder, ask in [(fits.SAVED, fits.answers), (fits_2.SAVED, fits_2.answers), (fits_3.SAVED, fits_2.answers)]
    for name, expected in json.loads((folder / "answers.json").read_text(encoding="utf-8")).items()
}


def unexcused(breaks, changed=CHANGED_DEFAULTS):
    """The breaks other than a deliberate change of a default."""

    def key(problem):
        if found := re.match(r"(?:\S+\.)?(\w+) has changed the default of (\w+) ", problem):
            return f"{found[1]}({found[2]}=)"
        return problem.removesuffix(" has changed its default")

    return [problem for problem in breaks if key(problem) not in changed]


def promised(old, documented):
    return {name: signature for name, signature in old.items() if name in documented}


def test_names_import_and_take_the_same_arguments():
    found = {path: interface.describe_name(path) for path in SECOND["names"]}
    for release in FIRST, SECOND:
        assert not unexcused(interface.member_breaks(promised(release["names"], SECOND["names"]), found))


def test_objects_keep_their_methods_and_attributes():
    examples = interface.examples()
    for name, documented in SECOND["members"].items():
        found = interface.describe_members(examples[name])
        for members in promised(FIRST["members"].get(name, {}), documented), documented:
            assert not unexcused(interface.member_breaks(members, found)), name


@pytest.mark.parametrize("command", SECOND["commands"])
def test_commands_keep_their_flags(command):
    found = interface.describe_commands()[command]
    for release in (each for each in (FIRST, SECOND) if command in each["commands"]):
        assert not unexcused(interface.flag_breaks(release["commands"][command], found))


def test_each_changed_default_is_in_the_changelog():
    changelog = Path(__file__).parents[2] / "CHANGELOG.md"
    for change, words in CHANGED_DEFAULTS.items():
        assert words and words in " ".join(changelog.read_text(encoding="utf-8").split()), change


def test_a_changed_default_excuses_nothing_else():
    old, flag = (
        {"br.f": interface.parameters(lambda a=1, b=2, c=3: 0)},
        {"choices": None, "values": 1, "required": False},
    )
    breaks = [*interface.member_breaks(old, {"br.f": interface.parameters(lambda a=0, b=0: 0)})]
    breaks += interface.flag_breaks({"--a": flag | {"default": "1"}}, {"--a": flag | {"default": "0", "values": 2}})
    assert unexcused(breaks, {"f(a=)", "f(c=)", "--a"}) == [
        "br.f has changed the default of b from 2 to 0",
        "br.f no longer takes c as it did",
        "--a has changed its values",
    ]


def test_priors_keep_their_other_spellings():
    spellings = {"lasso": "laplace", "L1": "laplace", "ridge": "gaussian", "l2": "gaussian"}
    spellings |= {"elasticnet": "elastic-net", "max_norm": "max-norm", "spikeslab": "spike-slab"}
    for word, prior in spellings.items():
        assert cli._parser().parse_args(["fit", "a.csv", "--out", "out", "--prior", word]).prior == prior


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        (lambda a, b=1, *, c=2: 0, False),
        (lambda a=0, b=1, d=3, *, e=4, c=2, **more: 0, False),
        (lambda a, b=1, c=2: 0, False),
        (lambda a, b=1: 0, True),
        (lambda x, b=1, *, c=2: 0, True),
        (lambda a, d=3, b=1, *, c=2: 0, True),
        (lambda a, *, b=1, c=2: 0, True),
        (lambda a, /, b=1, *, c=2: 0, True),
        (lambda a, b=5, *, c=2: 0, True),
        (lambda a, b, *, c=2: 0, True),
        (lambda a, b=1, *, c=2, d: 0, True),
    ],
)
def test_the_record_tells_an_addition_from_a_break_in_a_signature(later, breaks):
    old, new = {"f": interface.parameters(lambda a, b=1, *, c=2: 0)}, {"f": interface.parameters(later), "g": None}
    assert any(interface.member_breaks(old, new)) == breaks
    assert any(interface.member_breaks(old, {"g": None})) and any(interface.member_breaks(old, {"f": None}))


@pytest.mark.parametrize(
    ("later", "breaks"),
    [
        ({"--a": {"choices": "xyz", "default": "x"}, "--b": {}}, False),
        ({"--b": {"choices": "xy", "default": "x"}}, True),
        ({"--a": {"choices": "x", "default": "x"}}, True),
        ({"--a": {"choices": "xy", "default": "y"}}, True),
        ({"--a": {"choices": "xy", "default": "x"}, "--b": {"required": True}}, True),
    ],
)
def test_the_record_tells_an_addition_from_a_break_in_flags(later, breaks):
    def described(flags):
        parser = argparse.ArgumentParser()
        for flag, options in flags.items():
            parser.add_argument(flag, **options)
        return interface.describe_flags(parser)

    assert any(interface.flag_breaks(described({"--a": {"choices": "xy", "default": "x"}}), described(later))) == breaks


@pytest.mark.filterwarnings("ignore::bayesreg.ModelWarning")  # Of the unseen level.
@pytest.mark.parametrize("path", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_saved_file_loads_whole_and_gives_its_answers(path):
    recorded, ask = EXPECTED[path]
    fit = (br.serving.Scorer.load if path.suffix == ".json" else br.load)(path)
    found = ask(fit, fits.NEW_ROWS[recorded["rows"]])
    for key, expected in recorded["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, rtol=1e-11, atol=1e-13, err_msg=key)
        else:
            assert np.asarray(found[key]).tolist() == expected, key


@pytest.mark.parametrize(("folder", "version"), [(fits.SAVED, 1), (fits_2.SAVED, 2), (fits_3.SAVED, 3)])
def test_the_saved_files_are_all_there_and_in_their_format(folder, version):
    paths = {path for path in folder.iterdir() if path.name != "answers.json"}
    assert paths == {path for path in EXPECTED if path.parent == folder}
    for path in paths:
        if path.suffix == ".json":
            assert json.loads(path.read_text(encoding="utf-8"))["version"] == version
        else:
            with h5netcdf.File(path, "r") as file:
                assert file.attrs["bayesreg_format"] == version, path.name
