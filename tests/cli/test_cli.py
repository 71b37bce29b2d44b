"""The command line."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread

import bayesreg as br
from bayesreg.cli import main


def run(*words):
    command = [sys.executable, "-m", "bayesreg", *words]
    return subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])


@pytest.mark.filterwarnings("error", "default:The posterior over-shrinks")
def test_demo_matches_scikit_learn_and_saves_its_figure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    differences = [float(value) for value in re.findall(r"scikit-learn's fits: (\S+)", printed)]
    assert len(differences) == 1 and max(differences) < 1e-5
    lines = printed.splitlines()
    assert len(lines) <= 24 and max(len(line) for line in lines if not line.startswith("Figure")) <= 90
    assert lines[-4].startswith("Conclusion") and lines[-1].startswith("Try next") and "exactly 0" in printed
    assert str(tmp_path.resolve() / "bayesreg-demo.png") in printed
    assert imread("bayesreg-demo.png").std() > 0


@pytest.mark.parametrize("name", ["missing/figure.png", "figure.txt", "figure", "."])
def test_demo_refuses_a_bad_destination_before_fitting(name, tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path / name)]) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and re.fullmatch(r"bayesreg: error: --out .*\n", printed.err)


@pytest.mark.parametrize("words", [(), ("dance",), ("demo", "--out")])
def test_usage_errors_take_one_line(words):
    done = run(*words)
    assert done.returncode == 2 and re.fullmatch(r"bayesreg: error: .*\n", done.stderr)


def test_version():
    assert run("--version").stdout == f"bayesreg {br.__version__}\n"
