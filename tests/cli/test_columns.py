"""What the command line takes a file's columns and rows for, and that it says so."""

import csv
import io
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bayesreg as br
from tests.support.command_line import coefficients, fails, homes, predictions, succeeds

HOMES = homes()[["area", "town", "price"]]
ZIPS = ["02134", "10001"] * 20


@pytest.fixture(autouse=True)
def no_report(in_tmp_path, monkeypatch):
    """Its figure takes most of a small fit's time."""
    monkeypatch.setattr("bayesreg.report.page.render_report", lambda *_: "")


def save(frame, name):
    if name.endswith("parquet"):
        frame.to_parquet(name)
    else:
        (frame.to_csv if name.endswith("csv") else frame.to_excel)(name, index=False)
    return name


def fitted(name, *flags):
    """What was said."""
    return succeeds("fit", name, "--target", "price", "--strength", "1", "--mode-only", "--out", "out", *flags)[1]


def features(prefix):
    return [name for name in coefficients().index if name.startswith(prefix)]


def assert_fit_of(frame, **options):
    mode = br.Model(frame, "price", br.Laplace(1), standardize=True, **options).map()
    pd.testing.assert_series_equal(coefficients()["mode"], mode.summary()["mode"], rtol=1e-9)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_an_ordinary_file_gets_no_remark(name):
    assert not re.search("Warning|Took|Left out", fitted(save(HOMES.assign(year=range(1980, 2020)), name)))


@pytest.mark.parametrize("missing", ["raise", "drop", "indicate"])
def test_na_among_words_is_announced(missing):
    frame = HOMES.assign(town=HOMES["town"].mask(HOMES.index % 10 == 3))
    frame.to_csv("a.csv", index=False, na_rep="NA")
    assert re.search("'town'.*'NA' in 4 rows, first in line 5.*--na-values", fitted("a.csv", "--missing", missing))
    if missing != "raise":
        assert "often marks" not in fitted("a.csv", "--missing", missing, "--na-values", "NA")
        assert_fit_of(frame, missing=missing)


def test_na_values_are_words_and_hold_among_numbers_too():
    frame = HOMES.assign(area=HOMES["area"].mask(HOMES.index < 3))
    frame.to_csv("a.csv", index=False, na_rep="unknown")
    fitted("a.csv", "--missing", "indicate", "--na-values", "Unknown")
    assert_fit_of(frame, missing="indicate")
    assert "takes words" in fails("predict", "out", "a.csv", "--na-values", "-999")


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("a.csv", ZIPS),
        ("a.xlsx", ZIPS),
        ("a.parquet", ZIPS),
        ("a.xlsx", ["7", "12"] * 20),
        ("a.parquet", ["7", "12"] * 20),
    ],
)
def test_codes_stay_codes_unless_called_numeric(name, codes):
    assert re.search("Took 'zip' as codes.*--numeric", fitted(save(HOMES.assign(zip=codes), name)))
    assert features("zip") == [f"zip[{code}]" for code in codes[:2]]
    assert "Took" not in fitted(name, "--numeric", "zip")
    assert_fit_of(HOMES.assign(zip=list(map(int, codes))))


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet"])
def test_measurements_stored_as_text_are_numbers(name):
    assert re.search("Took 'area' as numbers.*--categorical", fitted(save(HOMES.astype({"area": str}), name)))
    assert_fit_of(HOMES)


def test_intervals_are_levels():
    fitted(save(HOMES.assign(band=["(0,10]", "(10,20]"] * 20), "a.csv"))
    assert features("band") == ["band[(0,10]]", "band[(10,20]]"]


def test_parquet_types_are_respected():
    frame = HOMES.assign(shop=pd.Categorical([3, 11] * 20))
    fitted(save(frame, "a.parquet"))
    assert_fit_of(frame)
    expected = predictions("out", "a.parquet")
    for town in pa.array(HOMES["town"], pa.string_view()), pa.array(HOMES["town"]).dictionary_encode():
        shop = pa.array([3, 11] * 20).dictionary_encode()
        table = pa.table({"area": HOMES["area"], "town": town, "shop": shop, "price": HOMES["price"]})
        pq.write_table(table, "b.parquet", row_group_size=15)
        fitted("b.parquet")
        pd.testing.assert_frame_equal(predictions("out", "b.parquet"), expected)


def test_row_labels():
    indexed = HOMES.set_axis(pd.Index(np.arange(40) ** 2, name="plot"))
    assert "Left out 'plot', the file's index" in fitted(save(indexed, "a.parquet"))
    assert_fit_of(HOMES)
    fitted("a.parquet", "--numeric", "plot")
    assert features("plot") == ["plot"]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_row_numbers_and_a_total_are_left_out(name):
    frame = pd.concat([HOMES, HOMES[["area", "price"]].sum().to_frame().T], ignore_index=True)
    said = fitted(save(frame.assign(**{"Unnamed: 0": range(41)}), name))
    place = {"a.csv": "line 42", "a.xlsx": "row 42", "a.parquet": "row 41"}[name]
    assert f"Left out {place}, which holds the sums" in said and "Left out 'Unnamed: 0'" in said
    assert "Warning" not in said
    assert_fit_of(HOMES)


def test_row_labels_are_fitted_only_if_asked_for_by_name():
    save(HOMES.assign(X=range(1, 41), rownames=[f"home {i}" for i in range(40)]), "a.csv")
    assert "Left out 'X', 'rownames'" in fitted("a.csv")
    assert_fit_of(HOMES)
    assert "Warning" not in fitted("a.csv", "--numeric", "x") and features("X") == ["X"]
    for formula, found in ("price ~ .", []), ("price ~ area + X", ["X"]):
        succeeds("fit", "a.csv", "--formula", formula, "--strength", 1, "--mode-only", "--out", "out")
        assert features("X") == found


def summed(part, label, how="sum"):
    return pd.concat([part, part[["area", "price"]].agg([how]).assign(town=label)])


BY_TOWN = [summed(part, f"{town} total") for town, part in HOMES.groupby("town")]
SUMMARISED = {
    "means": summed(HOMES, "Average", "mean"),
    "a total on top": summed(HOMES, "All towns")[::-1],
    "a total that sorting has moved": summed(HOMES, "Most").sort_values("town"),
    "a label among numbers": pd.concat([HOMES, pd.DataFrame({"area": ["Total"], "price": [HOMES["price"].sum()]})]),
    "a total of more rows": pd.concat([HOMES, pd.DataFrame({"town": ["Total"], "area": [9000], "price": [900_000]})]),
    "subtotals": pd.concat([*BY_TOWN, summed(HOMES, "Grand total")[-1:]]),
}


@pytest.mark.parametrize("kind", SUMMARISED)
def test_other_summaries_are_left_out(kind):
    SUMMARISED[kind].to_csv("a.csv", index=False)
    said = fitted("a.csv")
    assert said.count("Left out line") == len(SUMMARISED[kind]) - 40 and "Warning" not in said
    assert_fit_of(HOMES)


def test_a_label_alone_leaves_no_row_out():
    frame = HOMES.assign(town=[*HOMES["town"][:-1], "Total"])
    assert "Left out" not in fitted(save(frame, "a.csv"))
    assert_fit_of(frame)


def test_folds_lack_a_total_but_predictions_keep_every_line():
    save(summed(HOMES.assign(street=np.arange(40) % 5), "East"), "a.csv")
    flags = "--target", "price", "--groups", "street", "--folds", 5, "--points", 3
    assert "Left out line 42" in succeeds("cv", "a.csv", *flags)[1]
    fitted("a.csv", "--ignore", "street")
    assert len(predictions("out/model.nc", "a.csv")) == 41


def test_dates_get_one_treatment():
    days = pd.Series(pd.to_datetime(["2024-03-14", "2024-03-15"] * 20))
    files = [(name, days) for name in ("a.csv", "a.xlsx", "a.parquet")] + [("b.parquet", days.dt.date)]
    files += [("b.csv", days.dt.strftime(form)) for form in ("%d.%m.%Y", "%m/%d/%Y", "%d %b %Y")]
    modes = []
    for name, column in files:
        assert re.search("'sold' holds dates.*--ignore", fitted(save(HOMES.assign(sold=column), name)))
        assert name == "b.csv" or features("sold") == ["sold[2024-03-14]", "sold[2024-03-15]"]
        modes.append(coefficients()["mode"].tolist())
    assert modes == modes[:1] * len(files)
    assert "dates" not in fitted("a.parquet", "--categorical", "sold")
    assert "Warning" not in succeeds("predict", "out", "a.xlsx")[1]
    assert "'14 Mar 2024' where the fit had dates such as '2024-03-14'" in succeeds("predict", "out", "b.csv")[1]
    for numbers in [20240314, 20240315], [45365, 45366]:
        assert "look like dates" in fitted(save(HOMES.assign(sold=numbers * 20), "c.csv"))


@pytest.mark.parametrize(("separator", "between", "mark"), [(",", ",", "."), (";", ".", ",")])
def test_other_columns_settle_a_thousands_separator(separator, between, mark):
    frame = HOMES.assign(price=HOMES["price"].round())
    written = frame.assign(price=[f"{price:,.0f}".replace(",", between) for price in frame["price"]])
    written.to_csv("a.csv", index=False, sep=separator, decimal=mark)
    assert "'price' has thousands separators" in fitted("a.csv")
    assert_fit_of(frame)


def test_a_very_long_cell():
    fitted(save(HOMES.assign(note=["1" * 200_000 + "x", *"a" * 39]), "a.csv"), "--ignore", "note")
    assert_fit_of(HOMES)
    assert len(fitted("a.csv")) < 1000 and len(features("note")) == 2


@pytest.mark.parametrize("columns", [["area", "town"], ["area"]])
@pytest.mark.parametrize("name", ["new.csv", "new.xlsx", "new.parquet"])
def test_an_empty_row_keeps_its_place(name, columns):
    frame = HOMES[columns].mask(HOMES["price"] < 1500).assign(price=HOMES["price"])
    fitted(save(frame, "a.csv"), "--missing", "indicate")
    new = HOMES[columns][:3].mask(HOMES["area"][:3] == HOMES["area"][1])
    expected = br.load("out/model.nc").predict(new)
    np.testing.assert_allclose(predictions("out", save(new, name))["prediction"], expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("columns", "text", "rows"),
    [
        (["area"], "area\n1,5\n\n3\n\n\n", 3),
        (["area"], 'area\n1\n""\n', 2),
        (["area", "town"], "\narea,town\n\n1,East\n  \n2,West\n\n", 2),
        (["area", "town"], "area,town\n,\n1,East\n,\n", 3),
    ],
)
def test_which_lines_are_rows(columns, text, rows):
    fitted(save(HOMES[[*columns, "price"]], "a.csv"), "--missing", "indicate")
    Path("new.csv").write_text(text)
    assert len(predictions("out", "new.csv")) == rows


def test_an_empty_row_that_cannot_be_predicted_is_named():
    fitted(save(HOMES, "a.csv"))
    Path("new.csv").write_text("area,town\n1,East\n,\n2,West\n,\n")
    assert "empty rows (line 3) get no prediction" in succeeds("predict", "out", "new.csv")[1]


def test_kept_values_are_unchanged():
    def kept(name, *columns):
        rows = list(csv.reader(io.StringIO(succeeds("predict", "out", name, "--keep", *columns)[0])))
        return [cell for row in rows[1:] for cell in row[:-1]]

    fitted(save(HOMES, "a.csv"))
    texts = ["-5.25", "+3", "-1e-05", "-5,25", "-4%", "007", "1.50", "14.03.2024", "9007199254740993", "NA", ""]
    assert kept(save(HOMES[:11].assign(k=texts), "new.csv"), "k") == texts
    formulas = ["-1+1", "=1", "+A1", "-2*cmd|x"]
    assert kept(save(HOMES[:4].assign(k=formulas), "new.csv"), "k") == [f"'{text}" for text in formulas]
    assert kept(save(HOMES[:1].assign(k=-5.25, d=pd.Timestamp("2024-03-14")), "new.xlsx"), "k,d") == [
        "-5.25",
        "2024-03-14",
    ]
    typed = {
        "a": np.float32(-0.1),
        "b": -(2**53) - 1,
        "c": Decimal("-1.50"),
        "d": pd.Timestamp("2024-03-14"),
        "e": np.nan,
    }
    assert kept(save(HOMES[:1].assign(**typed), "new.parquet"), *typed) == [
        "-0.1",
        "-9007199254740993",
        "-1.50",
        "2024-03-14",
        "",
    ]


@pytest.mark.parametrize(("other", "warns"), [("MALE", True), ("male.", True), ("ｍａｌｅ", True), ("males", False)])
def test_two_spellings_of_a_level_stay_apart_with_a_warning(other, warns):
    said = fitted(save(HOMES.assign(sex=["male", "female", "male", other] * 10), "a.csv"))
    assert ("spell them alike" in said) == warns
    assert len(features("sex")) == 3
