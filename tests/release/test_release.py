"""Programs written against the first release keep working, and the files that it saved keep their answers."""

import argparse
import json

import numpy as np
import pytest

import bayesreg as br
from bayesreg import cli
from tests.release import interface
from tests.release.fits import NEW_ROWS, SAVED, answers

RELEASED = json.loads(interface.RECORD.read_text(encoding="utf-8"))
EXPECTED = json.loads((SAVED / "answers.json").read_text(encoding="utf-8"))


def test_names_import_and_take_the_same_arguments():
    found = {path: interface.describe_name(path) for path in RELEASED["names"]}
    assert not list(interface.member_breaks(RELEASED["names"], found))


def test_objects_keep_their_methods_and_attributes():
    examples = interface.examples()
    for name, members in RELEASED["members"].items():
        assert not list(interface.member_breaks(members, interface.describe_members(examples[name]))), name


@pytest.mark.parametrize("command", RELEASED["commands"])
def test_commands_keep_their_flags(command):
    assert not list(interface.flag_breaks(RELEASED["commands"][command], interface.describe_commands()[command]))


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
@pytest.mark.parametrize("name", sorted(path.name for path in SAVED.iterdir() if path.name != "answers.json"))
def test_a_saved_file_loads_whole_and_gives_its_answers(name):
    fit = (br.serving.Scorer.load if name.endswith(".json") else br.load)(SAVED / name)
    found = answers(fit, NEW_ROWS[EXPECTED[name]["rows"]])
    for key, expected in EXPECTED[name]["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, rtol=1e-11, atol=1e-13, err_msg=key)
        else:
            assert np.asarray(found[key]).tolist() == expected, key


def test_no_saved_file_has_gone():
    assert {path.name for path in SAVED.iterdir()} == {*EXPECTED, "answers.json"}
