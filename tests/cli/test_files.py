"""Files as people save them give the clean file's fit, or an error that names the cause."""

import bz2
import gzip
import lzma
import re
import unicodedata
import uuid
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import bayesreg as br
from tests.support.command_line import coefficients, fails, homes, predictions, succeeds

HOMES = homes()
CLEAN = HOMES.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = HOMES.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")
QUICK = "--target", "price", "--strength", "40", "--mode-only", "--out", "out"

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture(scope="module")
def clean():
    return br.Model(HOMES, "price", br.Laplace(40), standardize=True).map()


def assert_same_fit(name, clean, *more):
    succeeds("fit", name, *QUICK, *more)
    found = coefficients()["mode"]
    assert [feature.casefold() for feature in found.index[1:]] == [name.casefold() for name in clean.feature_names]
    np.testing.assert_allclose(found, [clean.intercept, *clean.coef], rtol=1e-9)
    np.testing.assert_allclose(predictions("out", name, *more)["prediction"], clean.predict(HOMES), rtol=1e-9)


def grouped(between, mark):
    return HOMES.assign(price=[f"{price:,}".translate({44: between, 46: mark}) for price in HOMES["price"]])


SAME = {
    "clean": CLEAN,
    "semicolons and decimal commas": EUROPEAN,
    "semicolons": HOMES.to_csv(index=False, sep=";"),
    "quoted decimal commas": HOMES.to_csv(index=False, decimal=","),
    "tabs": HOMES.to_csv(index=False, sep="\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,,\n", 3),
    "title": "Homes, sold in spring\n\n" + CLEAN,
    "title with separators": "price;;;;;\n;;;;;\n" + EUROPEAN,
    "padded": CLEAN.replace(",", " , "),
    "upper-case header": HEADER.upper() + "\n" + BODY,
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "row labels": HOMES.to_csv(),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "upper-case booleans": CLEAN.replace("True", "TRUE"),
    "spaces": HOMES.to_csv(index=False, sep=" "),
    "aligned": "  " + HOMES.to_csv(index=False, sep="\t", quoting=2).replace("\t", "   ").replace("\n", " \n  "),
    "R's write.table": HOMES.to_csv(sep=" ", index_label=False),
    "thousands commas": grouped(",", ".").to_csv(index=False),
    "thousands points": grouped(".", ",").to_csv(index=False, sep=";", decimal=","),
    "thousands apostrophes": grouped("'", ".").to_csv(index=False, sep=";"),
    "thousands spaces": grouped("\N{NO-BREAK SPACE}", ",").to_csv(index=False, sep=";", decimal=","),
    "all quoted": HOMES.to_csv(index=False, quoting=1).replace('","', '", "'),
}


@pytest.mark.parametrize("variant", SAME)
def test_saved_differently_but_the_same(variant, clean, tmp_path):
    (tmp_path / "homes.csv").write_bytes(SAME[variant].encode())
    assert_same_fit("homes.csv", clean)


@pytest.mark.parametrize(("suffix", "pack"), [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress)])
def test_compressed(suffix, pack, clean, tmp_path):
    (tmp_path / f"homes.csv.{suffix}").write_bytes(pack(EUROPEAN.encode()))
    assert_same_fit(f"homes.csv.{suffix}", clean)
    (tmp_path / f"cut.csv.{suffix}").write_bytes(pack(CLEAN.encode())[:-40])
    assert "check that it is whole" in fails("fit", f"cut.csv.{suffix}", *QUICK)


def test_zip(clean):
    with zipfile.ZipFile("homes.zip", "w") as archive:
        archive.writestr("homes.csv", CLEAN)
    assert_same_fit("homes.zip", clean)


def test_parquet(clean):
    HOMES.astype({"town": "category"}).set_axis(np.arange(len(HOMES)) ** 2).to_parquet("homes.parquet")
    assert_same_fit("homes.parquet", clean)


def test_parquet_keeps_a_declared_order():
    towns = sorted(HOMES["town"].unique(), reverse=True)
    HOMES.astype({"town": pd.CategoricalDtype(towns, ordered=True)}).to_parquet("homes.parquet")
    succeeds("fit", "homes.parquet", *QUICK)
    assert [name for name in coefficients().index if name.startswith("town[")] == [f"town[{town}]" for town in towns]


def test_workbook_with_notes_before_an_indented_table(clean):
    with pd.ExcelWriter("homes.xlsx") as book:
        pd.DataFrame({"notes": ["from the registry"]}).to_excel(book, sheet_name="Notes")
        HOMES.to_excel(book, sheet_name="Sales", index=False, startrow=2, startcol=1)
        book.sheets["Sales"]["A1"] = "Homes"
    assert_same_fit("homes.xlsx", clean)
    assert "'Notes', 'Sales'" in fails("fit", "homes.xlsx", *QUICK, "--sheet", "third")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_named_by_the_user(encoding, clean, tmp_path):
    (tmp_path / "homes.csv").write_bytes(CLEAN.encode(encoding))
    assert "--encoding" in fails("fit", "homes.csv", *QUICK)
    assert_same_fit("homes.csv", clean, "--encoding", encoding)


def with_cell(column, value):
    return HOMES.astype({column: object}).assign(**{column: lambda f: f[column].mask(f.index == 3, value)})


REFUSED = [
    (with_cell("area", "unknown").to_csv(index=False), r"'area'.* line 5 \('unknown'\).*--categorical"),
    (with_cell("rooms", "two").to_csv(index=False), r"'rooms'.* line 5 \('two'\)"),
    (with_cell("garden", "maybe").to_csv(index=False), r"'garden'.* line 5 \('maybe'\)"),
    (with_cell("price", "sold").to_csv(index=False), r"'price'.* line 5 \('sold'\)"),
    (with_cell("area", "12,34.5").to_csv(index=False), r"line 5 .*decimal point"),
    (with_cell("rooms", "Total").to_csv(index=False), r"line 5 \('Total'\).*remove that row"),
    (HOMES.assign(area=HOMES["area"].map("CHF {:.0f}".format)).to_csv(index=False), r"'CHF \d+'.*no units"),
    (HOMES.assign(rooms=HOMES["rooms"].map("{}00 EUR".format)).to_csv(index=False), r"'rooms'.*--categorical"),
    (HOMES.assign(price="14.03.2024").to_csv(index=False), r"'price' has a date in line 2"),
    ("town,sale price\nEast Side,1\nWest Side,2\n", r"no column 'price'.*'sale price'"),
    (CLEAN.replace(",", ":"), r"no column 'price'.*--separator"),
    (with_cell("area", "inf").to_csv(index=False), r"'area' is infinite in line 5"),
    (with_cell("area", "n/a").to_csv(index=False), r"'area' \(1, first in line 5\).*--missing indicate"),
    (with_cell("price", None).to_csv(index=False), r"'price' \(1, first in line 5\).*--missing drop"),
    (HOMES.assign(area=HOMES["area"].map("{} sq ft".format)).to_csv(index=False), r"'area'.*no units"),
    ("x;price\n1.200;3\n950;4\n", r"'1.200' could stand.*--decimal"),
    ('x,price\n"1,200",3\n950,4\n', r"'1,200' could stand.*--decimal"),
    (CLEAN + "1,2,3\n", r"line 42 has 3 fields but the header has 6"),
    (CLEAN + "1,2,3,4,5,6,7\n", r"line 42 has 7 fields"),
    (CLEAN.replace("West", '"West', 1), r"line \d+ has a quotation mark"),
    (HOMES.to_csv(index=False, quoting=1).replace('","', '" , "'), r"line 1 has a quotation mark"),
    (CLEAN.replace("rooms", "area"), r"more than one column named 'area'"),
    (CLEAN.replace("price", "cost"), r"no column 'price'.*'cost'"),
    (HEADER, r"no rows"),
    ("", r"empty"),
]


@pytest.mark.parametrize(("text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_doubtful_files_name_the_cause(text, cause, tmp_path):
    (tmp_path / "homes.csv").write_bytes(text.encode())
    assert re.search(cause, fails("fit", "homes.csv", *QUICK))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.svm", "a.csv.gz", "a.zip"])
def test_a_file_that_is_not_what_its_name_says(name, tmp_path):
    (tmp_path / name).write_text(CLEAN, encoding="utf-8")
    assert f"cannot read {name}" in fails("fit", name, *QUICK)


def test_svmlight_indicators(rng):
    X = sparse.csr_matrix((rng.random((200, 6)) < 0.3).astype(float))
    y = np.where(rng.random(200) < 0.3 + 0.5 * X[:, 0].toarray().ravel(), 1, -1)
    with gzip.open("clicks.svm.gz", "wb") as stream:
        dump_svmlight_file(X, y, stream)
    succeeds("fit", "clicks.svm.gz", "--strength", "1", "--mode-only", "--out", "out")
    mode = br.Model(X, y, br.Laplace(1), "binomial").map()
    np.testing.assert_allclose(coefficients()["mode"], [mode.intercept, *mode.coef], rtol=1e-9)
    for width in (3, 9):  # New files need not reach the last index, and may pass it.
        new = sparse.hstack([X, X], format="csr")[:, :width]
        dump_svmlight_file(new, y, "new.svm")
        expected = mode.predict(X.multiply(np.arange(6) < width))
        np.testing.assert_allclose(predictions("out", "new.svm")["prediction"], expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["a.parq", "a.PARQUET", "a.parquet.gzip", "a.parquet.gz", "a.snappy.parquet"])
def test_parquet_under_its_usual_names(name, clean):
    HOMES.to_parquet(name, compression="gzip")
    assert_same_fit(name, clean)


def test_parquet_within_an_archive(clean):
    with gzip.open("a.parquet.gz", "wb") as stream:
        stream.write(HOMES.to_parquet())
    assert_same_fit("a.parquet.gz", clean)


@pytest.mark.parametrize("kind", ["uuid", "json_"])
def test_uuid_and_json_columns_are_text(kind, clean):
    if not hasattr(pa, kind):
        pytest.skip("this pyarrow reads such columns as plain ones")
    codes = HOMES["town"].astype("category").cat.codes
    texts = [str(uuid.UUID(int=k)) if kind == "uuid" else f'{{"town": {k}}}' for k in codes]
    column = pa.array([uuid.UUID(text).bytes for text in texts] if kind == "uuid" else texts, getattr(pa, kind)())
    pq.write_table(pa.table(HOMES).set_column(2, "town", column), "a.parquet", store_schema=False)
    succeeds("fit", "a.parquet", *QUICK)
    found = predictions("out", "a.parquet", "--keep", "town")
    np.testing.assert_allclose(found["prediction"], clean.predict(HOMES), rtol=1e-7)
    assert found["town"].tolist() == texts


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state, clean):
    with pd.ExcelWriter("a.xlsx", engine="openpyxl") as writer:
        HOMES.assign(price=-HOMES["price"]).to_excel(writer, sheet_name="old", index=False)
        HOMES.to_excel(writer, sheet_name="new", index=False)
        writer.book.active, writer.book["old"].sheet_state = 1, state
    assert_same_fit("a.xlsx", clean)
    succeeds("fit", "a.xlsx", *QUICK, "--sheet", "old")
    np.testing.assert_allclose(coefficients()["mode"][1:], -clean.coef, rtol=1e-7)
