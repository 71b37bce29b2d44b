"""Tests on the public data sets skip only where their whole folder is absent."""

import pytest

from tests.support import datasets


def test_an_absent_folder_skips(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "DATA", tmp_path / "absent")
    with pytest.raises(pytest.skip.Exception):
        datasets.data_file("table.csv.gz")


def test_a_missing_or_unreadable_file_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "DATA", tmp_path)
    (tmp_path / "damaged.csv.gz").write_text("not compressed")
    for name in ("missing", "damaged"):
        with pytest.raises((OSError, pytest.skip.Exception)) as raised:
            datasets.read_table(name, "y")
        assert isinstance(raised.value, OSError)
