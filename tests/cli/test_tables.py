"""A table gives the clean file's numbers however it was saved, or a message that says what to do."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from convexrelu.cli.parser import build_parser
from convexrelu.cli.tables import dataset, grid

CLEAN = "size,age,price\n1200.5,3,10.25\n80,14,-2\n95.125,7,0.5\n"
VALUES = [[1200.5, 3, 10.25], [80, 14, -2], [95.125, 7, 0.5]]
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
GROUPS = "kind,x,y\nred,1,5\nblue,2,7\nred,3,4\nblue,5,1\nred,8,2\n"


@pytest.fixture
def read(tmp_path):
    def read(content, form=None, classify=False, **roles):
        path = content if isinstance(content, Path) else tmp_path / "table.csv"
        if path is not content:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        options = build_parser().parse_args(["fit", str(path), *["--loss", "logistic"] * classify])
        vars(options).update(form or {}, **roles)
        return dataset.read_dataset(options)

    return read


def values(data):
    return np.column_stack((data.X, data.y)).tolist()


def names(data):
    return [*(column.name for column in data.columns), data.target]


def numbered(first_cell, labels):
    return (
        first_cell
        + HEADER
        + "\n"
        + "".join(f"{k},{row}\n" for k, row in zip(labels, BODY.split(), strict=True))
    )


SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs with decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces with decimal commas": EUROPEAN.replace(";", " "),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "names in single quotes": "'size','age','price'\n" + BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "  " + CLEAN.replace(",", "   ").replace("\n", " \n "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "numpy header": "# " + CLEAN.replace(",", " "),
    "numpy header with commas": "# " + CLEAN,
    "title": "House prices\n" + CLEAN,
    "title with commas": "Prices, in euros, 1999, by house, sorted\n\n" + CLEAN,
    "padded title": "House prices,,\n,,\n" + CLEAN,
    "title over spaces": "Prices of houses sold in 1999\n" + CLEAN.replace(",", " "),
    "details": "# a, b, c\nRows:,3\n" + CLEAN,
    "group names": "House,,Sale\n" + CLEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "blank rows": "\n\n" + CLEAN.replace("\n80", "\n\n  \n,,\n80") + ",,\n\n",
    "empty columns": "," + CLEAN.replace("\n", ",\n,"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "a constant remark": numbered("status,", ["checked"] * 3),
    "pandas index": numbered(",", [7, 0, 3]),
    "pandas index, saved twice": numbered("Unnamed: 0,", [0, 1, 2]),
    "R write.csv": numbered('"",', ['"1"', '"2"', '"3"']),
    "R row names": numbered('"",', ["Fiat", "Lotus", "Volvo"]),
    "R write.table": numbered("", ['"1"', '"2"', '"4"']).replace(",", " "),
    "R write.table with names": numbered("", ['"Fiat 128"', '"Lotus"', '"Volvo"']).replace(",", "\t"),
}


@pytest.mark.parametrize("text", SAME_TABLE.values(), ids=SAME_TABLE)
def test_every_way_of_saving_gives_the_same_table(read, text):
    data = read(text)
    assert (names(data), values(data)) == (["size", "age", "price"], VALUES)


@pytest.mark.parametrize(
    "text", [BODY, "Prices\n" + BODY, "# by hand\n" + BODY.replace(",", " "), EUROPEAN[15:]]
)
def test_a_table_without_a_header_keeps_its_first_row(read, text):
    data = read(text)
    assert (names(data), values(data)) == (["column 1", "column 2", "column 3"], VALUES)


@pytest.mark.parametrize("header", ["0,1,2", "0,1,price", "2019,2020,total", "2019,2020,2021"])
def test_numbers_that_count_up_could_be_names(read, header):
    text = f"{header}\n.5,.25,2.5\n1.5,3.5,4.5\n"
    with pytest.raises(ValueError, match="--header 1 or --no-header"):
        read(text)
    assert values(read(text, {"header": 1})) == [[0.5, 0.25, 2.5], [1.5, 3.5, 4.5]]


@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_floats_are_read_to_the_last_bit(read, style):
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal((3000, 3)) * 10.0 ** rng.integers(-30, 30, (3000, 3))
    assert values(read(pd.DataFrame(numbers).to_csv(**style))) == numbers.tolist()


def test_standard_input_is_a_table(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert values(dataset.read_dataset(build_parser().parse_args(["fit", "-"]))) == VALUES


def test_a_workbook_is_read_with_its_own_row_numbers(read, tmp_path):
    path, frame = tmp_path / "book.XLSX", pd.DataFrame(VALUES, columns=HEADER.split(","))
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        frame.to_excel(book, sheet_name="good", startrow=2, startcol=1)
        book.sheets["good"]["A1"] = "House prices"
        frame.mask(frame == 14).to_excel(book, sheet_name="holed", startrow=2, index=False)
    data = read(path)
    assert (names(data), values(data)) == (["size", "age", "price"], VALUES)
    assert "sheet 'good'" in data.notes[0]
    with pytest.raises(ValueError, match="line 5, column 'age': the value is missing"):
        read(path, {"sheet": "holed"})
    with pytest.raises(ValueError, match="--sheet takes 'good', 'holed'"):
        read(path, {"sheet": "other"})
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ValueError, match=r"cannot be read as a \.xlsx file"):
        read(path)


DOUBTS = {
    "latin-1": (CLEAN.replace("age", "âge").encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
    "bare utf-16": (CLEAN.encode("utf-16-le"), "line 1 holds a NUL", {"encoding": "utf-16-le"}),
    "units": (f"{HEADER}\nm2,years,EUR\n{BODY}", "--ignore-lines 2", {"ignore_lines": [range(2, 3)]}),
    "two headers": (f"a,b,c\n{CLEAN}", "lines 1 and 2 .* --header 2", {"header": 2}),
    "a number among names": (f"size,5,price\n{BODY}", "--header 1 or --no-header", {"header": 1}),
    "pandas names or data": (f"0,1,2\n{BODY}", "--header 1 or --no-header", {"header": 1}),
    "totals": (
        CLEAN + "Total,24,8.75\n",
        "line 5 .* totals.*--ignore-lines 5",
        {"ignore_lines": [range(5, 6)]},
    ),
    "footnote": (CLEAN + "Source: a survey\n", "line 5, column 'size'", {"ignore_lines": [range(5, 6)]}),
}


@pytest.mark.parametrize(("content", "message", "form"), DOUBTS.values(), ids=DOUBTS)
def test_a_doubt_is_named_and_its_option_gets_past_it(read, content, message, form):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert values(read(content, form)) == VALUES


@pytest.mark.parametrize(
    ("text", "point", "comma"), [('x,y\n"1,200",1\n5,2\n', 1200, 1.2), ("x;y\n1.200;1\n5;2\n", 1.2, 1200)]
)
def test_a_mark_before_three_digits_is_never_guessed(read, text, point, comma):
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*--decimal"):
        read(text)
    assert read(text, {"decimal": "."}).X[0, 0] == point
    assert read(text, {"decimal": ","}).X[0, 0] == comma


def test_other_columns_settle_a_mark_before_three_digits(read):
    assert values(read("x;y\n1.200;1,5\n5;2\n")) == [[1200, 1.5], [5, 2]]
    assert values(read('x,y\n1.200,"1,5"\n5,2\n')) == [[1200, 1.5], [5, 2]]
    assert values(read("x;y\n1.200;1.5\n5;2\n")) == [[1.2, 1.5], [5, 2]]


@pytest.mark.parametrize("cell", ["", "NA", "?", "nan", "inf", "1e999", "about 4", "#DIV/0!", "1_4"])
@pytest.mark.parametrize("line", [2, 3, 4])
def test_an_unusable_cell_is_placed_and_dropped_only_on_request(read, cell, line):
    rows = [row.split(",") for row in CLEAN.split()]
    rows[line - 1][1] = cell
    text = "\n".join(map(",".join, rows))
    with pytest.raises(ValueError, match=f"line {line}, column 'age'.*--drop-incomplete"):
        read(text)
    data = read(text, drop_incomplete=True)
    assert values(data) == VALUES[: line - 2] + VALUES[line - 1 :]
    assert data.notes == (f"left out line {line} (--drop-incomplete)",)
    assert len(read(text, features=["size"]).y) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (",,\n,,\n", "empty"),
        (HEADER, "no rows"),
        ("x\n1\n2\n", "needs a feature and a target"),
        ("x,x,y\n1,2,3\n4,5,6\n", "2 columns are named 'x'"),
        ("x,z,y\n1,,3\n4,,6\n", "column 'z'.*--exclude z"),
        (CLEAN.replace("80", "1,080"), "line 3 has more cells"),
        ("x,y\n1,5,2\n3,5,4\n2,5,7\n", "line 2 has more cells"),
        (CLEAN + BODY * 100 + "1,2,3,4\n", "line 305 has more cells"),
        (BODY * 100 + "1,2,3,4\n", "line 301 has more cells"),
        (CLEAN.replace(",", " ").replace(" 14", ""), "line 3 has 2 cells"),
        (CLEAN.replace("80", '"80'), "quote on line 3 is never closed; check the quotes"),
        ('k,x,y\na,1,2\n",3,4\n",5,6\nb,7,8\n', "quote on line 3 swallows"),
        ('k,x,y\n"a\nb",1,2\n"a\nb",?,4\nc,5,6\n', "line 4, column 'x'"),
        ("1,abc,3\n4,5,6\n7,8,9\n", "line 1 .* could be names or data"),
        ("kind,7\na,1\nb,2\na,4\nb,3\n", "line 1 .* could be names or data"),
        ("1,,3\n4,5,6\n7,8,9\n", "line 1, column 'column 2'"),
        ("x,y\nNA,NA\n4,5\n7,8\n", "line 2, column 'x'"),
        ("0,5,3\n1,2,6\n2,8,9\n", "counts the rows.*--exclude 1"),
        ("x,y\n1,2\n3,5\n4,4\n2,9\n10,20\n", "line 6 looks like a row of totals"),
        ("x,y\n1,yes\n2,no\n3,no\n", "--loss logistic"),
        ("who,x,y\nAda,1,2\nBo,2,1\nCy,4,4\n", r"line 2, column 'who' \('Ada'\).*--exclude who"),
        (GROUPS.replace("red", "5%").replace("blue", "10%"), "plain numbers"),
        (GROUPS.replace("red", "2020-01-05").replace("blue", "2021-03-04"), "dates"),
        (GROUPS.replace("red,3", "Red,3"), "both 'Red' and 'red'"),
        (GROUPS.replace("red,3", "red.,3"), "both 'red' and 'red.'"),
        (GROUPS.replace("red,3", "ｒｅｄ,3"), "both 'red' and 'ｒｅｄ'"),
        ("x,y,id\n1,2,1\n4,5,2\n2,2,3\n", "'id', identifies the rows; give --target"),
    ],
)
def test_what_would_be_misread_is_refused_with_its_place(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_whatever_is_skipped_is_noted(read):
    data = read("Prices\n" + numbered(",", [0, 1, 2]).replace("\n1,", "\n\n1,"))
    assert data.notes == (
        "skipped line 1 (above the table)",
        "skipped line 4 (blank)",
        "left out column 1, which labels the rows",
    )


def test_a_few_levels_are_one_hot_encoded_whatever_their_spelling(read):
    data = read(GROUPS.replace("red,1", " rosé  wine ,1").replace("red", "rose\u0301\u00a0wine"))
    assert data.columns[0].levels == ("blue", "rosé wine")
    assert data.X[:2].tolist() == [[0, 1, 1], [1, 0, 2]]


def test_categorical_takes_codes_and_na_as_levels(read):
    data = read(GROUPS.replace("red", "NA"), categorical=["kind,x"])
    assert [column.levels for column in data.columns] == [("NA", "blue"), ("1", "2", "3", "5", "8")]


def test_a_level_that_only_dropped_rows_had_is_not_a_feature(read):
    assert read(GROUPS + "green,?,3\n", drop_incomplete=True).columns[0].levels == ("blue", "red")


def test_columns_are_chosen_by_name_in_any_case_or_by_number(read):
    data = read(CLEAN, target="SIZE", features=["3"], weights="age")
    assert (names(data), data.sample_weight.tolist()) == (["price", "size"], [3, 14, 7])
    assert names(read(CLEAN, exclude=["price"])) == ["size", "age"]
    assert names(read(CLEAN.replace("age", '"age, years"'), features=["age, years"]))[0] == "age, years"


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"target": "cost"}, "no column 'cost'; the columns are 'size', 'age', 'price'"),
        ({"features": ["age,price"]}, "both the target and a feature"),
        ({"weights": "price"}, "line 3, column 'price': the weight -2 is negative"),
        ({"classify": True}, "two classes, but 'price' has 3"),
    ],
)
def test_impossible_roles_are_refused(read, roles, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, **roles)


@pytest.mark.parametrize(
    ("labels", "classes"), [("yes no yes", ("no", "yes")), ("10 9 10.00", (9, 10)), ("1 -1 +1", (-1, 1))]
)
def test_any_two_labels_are_classes(read, labels, classes):
    data = read("x,y\n" + "".join(f"{k},{label}\n" for k, label in enumerate(labels.split())), classify=True)
    assert (data.classes, data.y.tolist()) == (classes, [1, -1, 1])


def test_a_table_past_the_limit_is_refused_before_it_is_parsed(read, monkeypatch):
    monkeypatch.setattr(grid, "MAX_ROWS", 10)
    with pytest.raises(ValueError, match="past the limit"):
        read(CLEAN + BODY * 100)


@pytest.mark.parametrize("first", [",,,,", ",,,,,,,,", '"","","",""'])
@pytest.mark.parametrize("table", [CLEAN, BODY])
def test_a_wide_blank_first_line_loses_no_column(read, first, table):
    assert values(read(f"{first}\n{table}")) == VALUES


@pytest.mark.parametrize("header", ["size (m2) age price", "# size age sale price", "Houses sold in 1999"])
def test_a_header_with_more_words_than_cells_is_refused(read, header):
    text = header + "\n" + BODY.replace(",", "  ")
    if header.startswith("#"):  # a comment, then
        assert names(read(text)) == ["column 1", "column 2", "column 3"]
    else:
        with pytest.raises(ValueError, match=r"the header on line 1 has 4 cells.*--ignore-lines"):
            read(text)
    assert values(read(text, {"ignore_lines": [range(1, 2)]})) == VALUES


def workbook(tmp_path, **sheets):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name, rows in sheets.items():
            pd.DataFrame(rows, dtype=object).to_excel(book, sheet_name=name, header=False, index=False)
    return tmp_path / "book.xlsx"


def test_text_in_a_workbook_is_read_as_text_is_and_its_numbers_as_they_are(read, tmp_path):
    path = workbook(tmp_path, data=[["x", "z", "y"], ["1,025", 1.025, 2.5], [7, 3, 1]])
    with pytest.raises(ValueError, match=r"line 2, column 'x'.*--decimal"):
        read(path)
    assert values(read(path, {"decimal": ","})) == [[1.025, 1.025, 2.5], [7, 3, 1]]
    assert values(read(path, {"decimal": "."})) == [[1025, 1.025, 2.5], [7, 3, 1]]
    assert values(read(workbook(tmp_path, data=[row.split(";") for row in EUROPEAN.split()]))) == VALUES


def test_a_first_sheet_without_a_table_points_to_the_others(read, tmp_path):
    path = workbook(tmp_path, About=[["Exported"], ["on Monday"]], Data=[HEADER.split(","), *VALUES])
    with pytest.raises(ValueError, match="--sheet takes 'About', 'Data'") as refusal:
        read(path)
    assert "--separator" not in str(refusal.value)
    assert values(read(path, {"sheet": "Data"})) == VALUES


def test_an_empty_first_sheet_points_to_the_others(read, tmp_path):
    with pytest.raises(ValueError, match=r"no rows of data.*--sheet takes 'Sheet1', 'Data'"):
        read(workbook(tmp_path, Sheet1=[], Data=VALUES))


WRITERS = {"csv.gz": "to_csv", "parquet": "to_parquet", "feather": "to_feather", "dta": "to_stata"}


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_formats_give_the_frame_that_was_saved(read, tmp_path, suffix):
    if suffix in ("parquet", "feather"):
        pytest.importorskip("pyarrow")
    kinds = pd.Categorical(["b", "a", "a", "b"])
    frame = pd.DataFrame({"kind": kinds, "x": [1.025, 1 / 3, np.nan, 1e-30], "y": [3, 1, 4, 2]})
    path = tmp_path / f"table.{suffix}"
    getattr(frame, WRITERS[suffix])(path)
    with pytest.raises(ValueError, match="line 4, column 'x': the value is missing"):
        read(path)
    data = read(path, drop_incomplete=True)
    assert names(data) == ["kind", "x", "y"]
    assert values(data) == [[0, 1, 1.025, 3], [1, 0, 1 / 3, 1], [0, 1, 1e-30, 2]]
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ValueError, match=f"cannot be read as a .{suffix.split('.')[-1]} file"):
        read(path)


def test_a_missing_package_is_named(read, tmp_path, monkeypatch):
    for package in ("pyarrow", "fastparquet"):
        monkeypatch.setitem(sys.modules, package, None)
    (tmp_path / "table.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match="pip install -U pyarrow"):
        read(tmp_path / "table.parquet")


@pytest.mark.parametrize(
    "name", ["id", "No", "No.", "index", "PassengerId", "patient_ID", "Row number", "S.No"]
)
def test_a_column_that_identifies_the_rows_is_left_out(read, name):
    text = numbered(f"{name},", [17, 4, 9])
    data = read(text)
    assert values(data) == VALUES and f"left out column {name!r}" in data.notes[0]
    assert read(text, features=[name, "age"]).X.tolist() == [[17, 3], [4, 14], [9, 7]]
    assert values(read(numbered(f"{name},", [17, "", 9]))) == VALUES


@pytest.mark.parametrize(
    ("name", "cells"),
    [("acid", [1, 2, 3]), ("price index", [1, 2, 3]), ("id", [1, 1, 2]), ("index", [1, 2.5, 3])],
)
def test_a_measurement_is_not_taken_for_an_identifier(read, name, cells):
    assert read(numbered(f"{name},", cells)).X[:, 0].tolist() == cells


def test_an_identifier_that_is_the_only_feature_is_kept(read):
    assert values(read("index,y\n1,5\n2,3\n3,8\n")) == [[1, 5], [2, 3], [3, 8]]


@pytest.mark.parametrize(
    ("code", "cell"),
    [("-200", "-200"), ("-200", "-200,0"), ("-99.9", "-99,90"), ("none given", "none given")],
)
def test_a_code_for_missing_values_is_missing_however_it_is_written(read, code, cell):
    text = EUROPEAN + f"{cell};1;1\n1;1;{cell}\n"
    with pytest.raises(
        ValueError, match="line 5, column 'size': the value is missing; line 6, column 'price'"
    ):
        read(text, {"missing": [code]})
    assert values(read(text, {"missing": ["7777", code]}, drop_incomplete=True)) == VALUES


def test_a_code_for_missing_values_applies_to_stored_numbers(read, tmp_path):
    path = workbook(tmp_path, data=[HEADER.split(","), *VALUES, [-200.0, 1, 1]])
    assert values(read(path, {"missing": ["-200.0"]}, drop_incomplete=True)) == VALUES


def test_every_bad_column_is_reported_at_once_with_options_that_get_past_them_all(read):
    frame = pd.DataFrame(
        {
            "children": ["0", "1", "2", "3+"] * 3,
            "back alley": ["NA", "NA", "Pave"] * 4,
            "who, or what": list("abcdefghijkl"),
            "rare": [1.5] + [""] * 11,
            "area": ["?", *range(11)],
            "price": [3, 1] * 6,
        }
    )
    with pytest.raises(ValueError) as refusal:
        read(frame.to_csv(index=False))
    faults, options = str(refusal.value).split(". Correct the table, or give ")
    assert all(repr(name) in faults for name in frame.columns[:-1])
    assert (
        options
        == "--categorical 'children,back alley' --exclude 3,rare --drop-incomplete, to lose 1 of 12 rows"
    )
    data = read(
        frame.to_csv(index=False),
        categorical=["children,back alley"],
        exclude=["3,rare"],
        drop_incomplete=True,
    )
    assert [column.levels for column in data.columns] == [("0", "1", "2", "3+"), ("NA", "Pave"), None]
    assert len(data.y) == 11


def test_a_lone_missing_label_is_not_taken_for_a_level(read):
    with pytest.raises(ValueError, match="or give --drop-incomplete, to lose 1 of 6 rows"):
        read(GROUPS + "NA,1,1\n")


def test_a_very_long_cell_does_not_hide_the_separator(read):
    assert values(read(numbered("note,", ["a" * 200_000, "b", "c"]), exclude=["note"])) == VALUES


def test_too_many_levels_are_refused_before_they_are_encoded(read, monkeypatch):
    monkeypatch.setattr(dataset, "MAX_CELLS", 30)
    with pytest.raises(ValueError, match="give 7 features"):
        read(GROUPS, categorical=["kind,x"])
