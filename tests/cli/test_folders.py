"""A folder of Parquet files gives what one file of the same rows gives."""

import os
import signal
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from bayesreg.cli import folder
from bayesreg.partitioned import rows as partitioned
from tests.support.command_line import coefficients, fails, homes, predictions, succeeds

pytest.importorskip("dask")
pytestmark = pytest.mark.usefixtures("in_tmp_path")

FRAME = homes(300).sort_values("town", ignore_index=True)  # So each town is in some files only.
FIT = "--target", "price", "--strength", 50, "--mode-only"


def write(frame=FRAME, change=lambda k, part: part):
    Path("data").mkdir()
    Path("data/_SUCCESS").touch()
    for k, (start, stop) in enumerate([(0, 100), (100, 100), (100, 220), (220, 300)]):
        change(k, frame[start:stop]).to_parquet(f"data/{k}.parquet", index=False, row_group_size=50)
    frame.to_parquet("one.parquet")


def parts(path="predicted"):
    return pd.concat(map(pd.read_csv, sorted(Path(path).rglob("*.csv"))), ignore_index=True)


def assert_as_one_file(*flags):
    printed = [succeeds("fit", data, *flags, "--out", out)[0] for data, out in (("data", "a"), ("one.parquet", "b"))]
    pd.testing.assert_frame_equal(coefficients("a").sort_index(), coefficients("b").sort_index(), atol=1e-6)
    return printed


def test_fit_and_predict_match_one_file(monkeypatch):
    monkeypatch.setattr(folder, "_PART_ROWS", 50)
    write(change=lambda k, part: part.astype({"rooms": float}).iloc[:, ::-1] if k == 2 else part)
    ours, theirs = assert_as_one_file(*FIT, "--reference", "town=West")
    theirs = theirs.replace("one.parquet", "data").replace("b-2", "a-2")  # In the command to run next.
    assert ours.partition("optimality")[0] == theirs.partition("optimality")[0]
    said = succeeds("predict", "a", "data", "--out", "predicted", "--keep", "area")[1]
    assert "300 rows to predicted, in 3 files" in said and "also holds" not in said
    pd.testing.assert_frame_equal(parts(), predictions("a", "one.parquet", "--keep", "area"))


def test_choices_made_on_a_sample_hold_for_every_row(monkeypatch):
    monkeypatch.setattr(folder, "_SAMPLED_ROWS", 20)
    monkeypatch.setattr(partitioned, "_SAMPLED_ROWS", 100)
    monkeypatch.setattr(partitioned, "_FEWEST_SAMPLED", 100)
    rare = np.where(np.arange(300) == 251, 1.5, np.nan)
    sold = np.where(np.isin(np.arange(300), [203, 252, 257, 299]), "yes", "no")
    write(FRAME.assign(rare=rare, sold=sold, code=[f"0{k % 3}" for k in range(300)]))
    printed = assert_as_one_file("--target", "sold", "--strength", 0.3, "--mode-only", "--missing", "indicate")[0]
    assert {"rare", "code[01]"} <= set(coefficients("a").index)
    assert "fitted to 300 rows, in which that averages 1.3" in " ".join(printed.split())


def test_counts_with_an_exposure_get_a_posterior_and_a_report():
    rng = np.random.default_rng(0)
    write(FRAME.drop(columns="price").assign(calls=rng.poisson(FRAME["rooms"] * (1 + FRAME["garden"]))))
    out, err = succeeds("fit", "data", "--target", "calls", "--exposure", "rooms", "--out", "a")
    assert "Family: poisson" in err and "normal approximation" in err and "passed its checks" in out
    garden = coefficients("a").loc["garden"]
    assert garden["lower"] < np.log(2) < garden["upper"]


SHOPS = FRAME.assign(town=FRAME["town"].map({"East": 1, "Süd Side": 7, "West": 2}))


@pytest.mark.parametrize(
    "frame",
    [FRAME, SHOPS, SHOPS.astype({"town": "category"}), FRAME.replace("West", "a/b=c%")],
    ids=["text", "numbers", "codes", "escaped"],
)
def test_folder_names_are_categories_as_pyarrow_reads_them(frame):
    frame.to_parquet("data", partition_cols=["town", "garden"], index=False)
    pq.write_table(pq.read_table("data"), "one.parquet")
    assert_as_one_file(*FIT)
    assert {f"town[{level}]" for level in frame["town"]} <= set(coefficients("a").index)
    succeeds("predict", "a", "data", "--out", "predicted", "--keep", "town")
    pd.testing.assert_frame_equal(parts(), predictions("a", "one.parquet", "--keep", "town"))


def test_a_folder_name_can_be_a_quantity_or_missing():
    frame = FRAME.assign(rooms=FRAME["rooms"].astype("Int64").mask(FRAME.index < 9))
    frame.to_parquet("data", partition_cols=["rooms"], index=False)
    frame.to_parquet("one.parquet")
    assert_as_one_file(*FIT, "--numeric", "rooms", "--missing", "drop")


def test_a_partition_column_that_the_files_hold_too_keeps_their_type():
    pytest.importorskip("polars").from_pandas(FRAME).write_parquet("data", partition_by=["rooms", "town"])
    FRAME.to_parquet("one.parquet")
    assert_as_one_file(*FIT)


def test_the_files_are_those_that_pyarrow_finds_and_outputs_take_their_names():
    names = ["part.2.parquet", "part.10.parquet", "a.parquet.gzip", "b.parq", "b.pq", "000_0", "more/c.data"]
    for k, name in enumerate([*names, "_temporary/d.parquet", ".e.parquet"]):
        Path("year=2024/data", name).parent.mkdir(exist_ok=True, parents=True)
        FRAME[k::9].to_parquet(f"year=2024/data/{name}", index=False)
    pq.write_table(pq.read_table("year=2024/data"), "one.parquet")
    Path("data").symlink_to("year=2024/data")
    assert_as_one_file(*FIT)
    Path("predicted").mkdir()
    Path("predicted/old.csv").touch()
    assert "also holds 'old.csv'" in succeeds("predict", "a", "data", "--out", "predicted", "--keep", "area")[1]
    outputs = ["part.2.csv", "part.10.csv", "a.csv", "b.parq.csv", "b.pq.csv", "000_0.csv", "more/c.data.csv"]
    for k, name in enumerate(outputs):
        assert pd.read_csv(f"predicted/{name}")["area"].tolist() == FRAME["area"][k::9].tolist()
    Path("data/notes.txt").write_text("Not Parquet at all")
    assert "notes.txt" in fails("fit", "data", *FIT, "--out", "a")


@pytest.mark.parametrize("given", ["lake/table", "lake/table/data", "lake"])
@pytest.mark.parametrize(
    ("log", "name"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_a_table_with_a_log_of_its_files_is_refused_by_name(log, name, given):
    for file in (Path("lake/table", log), Path("lake/table/data/0.parquet")):
        file.parent.mkdir(parents=True)
        FRAME.to_parquet(file)
    assert name in fails("fit", given, *FIT, "--out", "a")


def test_cv_and_path_take_a_folder():
    write()
    assert "fit with --strength" in succeeds("cv", "data", "--target", "price", "--points", 5)[0]
    assert succeeds("path", "data", "--target", "price")[0] == succeeds("path", "one.parquet", "--target", "price")[0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda part: part.drop(columns="rooms"), "0.parquet has the column 'rooms', and 2.parquet lacks it"),
        (lambda part: part.assign(extra=1), "2.parquet has the column 'extra'"),
        (lambda part: part.assign(rooms="many"), "holds numbers in 0.parquet, but text in 2.parquet"),
        (lambda part: part.assign(area=part["area"].mask(part.index == 103)), "row 4"),
    ],
)
@pytest.mark.parametrize("sampled", [20, 1000])
def test_a_file_that_differs_is_named(change, words, sampled, monkeypatch):
    monkeypatch.setattr(folder, "_SAMPLED_ROWS", sampled)
    write(change=lambda k, part: change(part) if k == 2 else part)
    error = fails("fit", "data", *FIT, "--out", "a")
    assert words in error and "2.parquet" in error


def test_an_unreadable_file_is_named_and_earlier_predictions_stay():
    write()
    succeeds("fit", "data", *FIT, "--out", "a")
    succeeds("predict", "a", "data", "--out", "predicted")
    earlier, whole = parts(), Path("data/3.parquet").read_bytes()
    for damaged in (whole[:-20], whole[:4] + bytes(200) + whole[204:]):
        Path("data/3.parquet").write_bytes(damaged)
        assert "3.parquet" in fails("fit", "data", *FIT, "--out", "a")
        assert "3.parquet" in fails("predict", "a", "data", "--out", "predicted")
    pd.testing.assert_frame_equal(parts(), earlier)
    assert len(list(Path("predicted").iterdir())) == 3


def test_warnings_of_new_rows_name_their_file():
    write(change=lambda k, part: part.assign(town="North") if k == 3 else part)
    succeeds("fit", "one.parquet", *FIT, "--out", "a")
    assert "In 3.parquet: Warning: 80 of 80 rows have levels" in succeeds("predict", "a", "data", "--out", "b")[1]
    assert "--out" in fails("predict", "a", "data")


def test_an_empty_folder_and_a_scheduler_without_one_are_refused():
    Path("data").mkdir()
    FRAME.to_parquet("one.parquet")
    assert "no Parquet file" in fails("fit", "data", *FIT, "--out", "a")
    assert "is no folder" in fails("fit", "one.parquet", *FIT, "--out", "a", "--scheduler", "tcp://127.0.0.1:1")


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_answer(monkeypatch):
    from dask.distributed import LocalCluster

    from bayesreg.partitioned.passes import Partitions

    write(FRAME.assign(price=FRAME["price"] > 3000))
    flags, total, seen = ["--target", "price", "--strength", 1, "--mode-only"], Partitions.total, []
    succeeds("fit", "one.parquet", *flags, "--out", "b")
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        victim = cluster.workers[0].process.process

        def killing(*args, **options):
            seen.append(threading.Timer(0.05, os.kill, (victim.pid, signal.SIGKILL)))
            if len(seen) == 5:
                seen[-1].start()
            return total(*args, **options)

        monkeypatch.setattr(Partitions, "total", killing)
        succeeds("fit", "data", *flags, "--out", "a", "--scheduler", cluster.scheduler_address)
        assert not victim.is_alive()
        succeeds("predict", "a", "data", "--out", "predicted", "--scheduler", cluster.scheduler_address)
    pd.testing.assert_frame_equal(coefficients("a"), coefficients("b"), atol=1e-6)
    pd.testing.assert_frame_equal(parts(), predictions("b", "one.parquet"), atol=1e-6)
