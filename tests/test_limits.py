"""Oversized requests are refused before any work, and large ordinary ones are not."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import KFold

import bayesreg as br
from bayesreg.fitting import sizes
from bayesreg.guards import limits, memory
from tests.support.command_line import fails, homes

OVER_A_COUNT = {
    "model.sample(10**9)": "draws=1000000000 is over the limit of 10,000,000",
    "model.sample(10**400, method='approx')": "limit of 10,000,000",
    "model.sample(warmup=10**9)": "warmup=1000000000 is over the limit of 10,000,000",
    "model.sample(chains=10**9)": "limit of 1,000;",
    "model.sample(cores=10**9)": "limit of 4,096",
    "model.sample(10**6, chains=1000)": "limit of 100,000,000",
    "model.path(10**9)": "limit of 100,000;",
    "model.path(range(1, 10**30))": "limit of 100,000;",
    "model.path(np.ones(10**6))": "limit of 100,000;",
    "model.path(posterior=True, draws=10**9)": "limit of 10,000,000",
    "model.path(10**5, posterior=True)": "limit of 100,000,000",
    "model.cv(strengths=10**9)": "limit of 100,000;",
    "model.cv(10**9)": "limit of 10,000;",
    "model.cv(cores=10**9)": "limit of 4,096",
    "model.cv(itertools.repeat(([0, 1], [2, 3])))": "limit of 10,000;",
    "tall.cv(LeaveOneOut())": "folds, 100,000, is over the limit of 10,000;",
    "model.cv(l1_ratio=np.linspace(0, 1, 10**5))": "limit of 10,000,000",
    "model.sample_prior_predictive(10**9)": "limit of 10,000,000",
}
OVER_THE_MEMORY = [
    "model.sample(10**7)",
    "wide.sample(chains=1000)",
    "wide.sample(method='nuts')",
    "wide.path(10**4)",
    "wide.cv(2, strengths=10**4)",
    "tall.cv(5000)",
    "tall.sample_prior_predictive(10**4)",
    "wide.sample_prior_predictive(10**4)",
    "br.Laplace(1.0).sample(10**9)",
    "br.Laplace(1.0).sample((10**200, 10**200))",
    "br.Gaussian(1.0, center=np.zeros(1000)).sample(10**6)",
    "br.Gamma(2, 1).sample((10**5, 10**4))",
]
UNDER_A_CAP = """
import itertools, json, resource, sys
import numpy as np
from sklearn.model_selection import LeaveOneOut
import bayesreg as br

rng, options = np.random.default_rng(0), {"intercept_prior": br.Gaussian(scale=1)}
model, tall, wide = (
    br.Model(rng.normal(size=shape), rng.normal(size=shape[0]), br.ElasticNet(1.0, 1.0), **options)
    for shape in ((50, 2), (10**5, 2), (10, 10**5))
)
type(model.specification).restate = None  # All work on a model begins with it.
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, resource.getrlimit(resource.RLIMIT_AS)[1]))
for request in sys.argv[1:]:
    try:
        eval(request)
        print(json.dumps("accepted"))
    except ValueError as error:
        print(json.dumps(str(error)))
"""


@pytest.fixture(scope="module")
def refusals():
    if sys.platform != "linux":
        pytest.skip("needs a cap on the address space")
    requests = [*OVER_A_COUNT, *OVER_THE_MEMORY]
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *requests], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return dict(zip(requests, map(json.loads, done.stdout.splitlines()), strict=True))


def test_a_count_over_its_limit_is_refused(refusals):
    for request, message in OVER_A_COUNT.items():
        assert message in refusals[request], request


def test_what_cannot_fit_under_a_memory_cap_is_refused(refusals):
    for request in OVER_THE_MEMORY:
        assert "GB of memory, but the limit here is" in refusals[request], request


def test_large_ordinary_requests_pass_within_two_gigabytes(rng, monkeypatch):
    monkeypatch.setattr(limits, "usable_memory", lambda: 2e9)
    model = br.Model(rng.normal(size=(2000, 500)), rng.normal(size=2000)).specification
    sizes.check_run(model, 100_000, 16, 100_000)
    sizes.check_path(model, 10_000, 0)
    sizes.check_path(model, 200, 10_000)
    assert sizes.checked_folds(model, 2000, None, np.linspace(0, 1, 11), 16) == 2000
    assert len(sizes.checked_folds(model, KFold(5).split(np.arange(2000)), None, None, 1)) == 5
    limits.require_room_for_responses(4000, 20_000, 500)
    assert br.Gamma(2, 1).sample((10**6, 1)).shape == (10**6, 1) and br.Gamma(2, 1).sample(None) > 0


@pytest.mark.parametrize(
    ("command", "flag"), [("fit", "--draws"), ("path", "--points"), ("cv", "--points"), ("cv", "--folds")]
)
def test_the_command_line_names_its_own_flag(command, flag, in_tmp_path):
    homes().to_csv("homes.csv", index=False)
    message = fails(command, "homes.csv", "--target", "price", "--out", "out", flag, 10**9)
    assert flag in message and "=" not in message and not Path("out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="has no control groups")
@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "5000000"}),
        ("0::/jobs/one", {"jobs/one/memory.max": "max", "jobs/memory.max": "5000000"}),
        ("3:cpu:/\n2:memory:/seen/from/the/host", {"memory/memory.limit_in_bytes": "5000000"}),
    ],
)
def test_a_containers_memory_limit_counts(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    assert memory.usable_memory() == 5_000_000


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[1] / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = {name: f"| {value:,} |" in manual for name, value in vars(limits).items() if name.startswith("MOST_")}
    assert stated and all(stated.values()), stated


WITH_LITTLE_ROOM = """
import resource, warnings
import numpy as np, pandas as pd
import bayesreg as br

warnings.simplefilter("ignore")
rng = np.random.default_rng(0)

def groups(count):
    frame = pd.DataFrame({"g": np.arange(3 * count) % count, "y": rng.normal(size=3 * count)})
    return br.Model.from_formula("y ~ (1 | g)", frame)

groups(60).sample(50)
many = groups(15_000)
classes = br.Model(rng.normal(size=(4500, 5)), np.arange(4500) % 900, br.Laplace(1), "multinomial")
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 4 * 10**8, resource.getrlimit(resource.RLIMIT_AS)[1]))
try:
    classes.map()
except ValueError as error:
    print(error)
print(many.sample(600, seed=0).run.thinning)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_with_little_room_a_fit_is_done_or_refused_before_any_work():
    done = subprocess.run([sys.executable, "-c", WITH_LITTLE_ROOM], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    refusal, thinning = done.stdout.splitlines()
    assert "for 900 classes needs about" in refusal and "merge rare classes" in refusal and int(thinning) > 1
