import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gaussleak as gl

CLEAN = "city,pay,age,zip\nZürich,1234.5,31,01234\nSão Paulo,-0.25,,90210\nOslo,7.0,58,00501\n"
EXPECTED = pd.DataFrame(
    {
        "city": ["Zürich", "São Paulo", "Oslo"],
        "pay": [1234.5, -0.25, 7.0],
        "age": pd.array([31, None, 58], dtype="Int64"),
        "zip": ["01234", "90210", "00501"],
    }
)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "mixed line ends": CLEAN.replace("\n", "\r\n", 1).replace("01234\n", "01234\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.5").replace("-0.25", "-$0.25"),
    "title": "Pay, by city\n\n" + SEMICOLONS,
    "padded title": "Pay;;;\nSaved;2024-01-31;;\n;;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "rows of dashes": CLEAN.replace("zip\n", "zip\n-,–,,---\n"),
    "empty columns": CLEAN.replace("\n", ",,,\n"),
    "separator after rows": CLEAN.replace("4\n", "4,\n"),
    "padded quotes": CLEAN.replace(",01234", ',  "01234"').replace("Oslo", ' "Oslo" '),
    "negatives in brackets": CLEAN.replace("-0.25", "($0.25)"),
    "minus after": CLEAN.replace("-0.25", "0.25-"),
    "separator line": "sep=;\n" + SEMICOLONS,
    "comments above": "# Saved: 2024-01-31\n# By: a, b, c, d, e, f\n" + CLEAN,
    "footnotes": CLEAN + "\nSource: a survey\n(3 rows),,,\n",
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "spaces": CLEAN.replace(",", " , "),
    "NA": CLEAN.replace(",,", ",NA,"),
    "question mark": CLEAN.replace(",,", ",?,"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("form", SAME)
def test_files_as_people_save_them_read_like_the_clean_one(read, form):
    pd.testing.assert_frame_equal(read(SAME[form]), EXPECTED)


def test_decimal_commas_do_not_pass_for_separators(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}


def test_hashes_quotes_and_line_breaks_are_data(read):
    assert read('a,b\n#1,"x\n\ny"\n#2,"p, ""q"""\n').to_numpy().tolist() == [
        ["#1", "x\n\ny"],
        ["#2", 'p, "q"'],
    ]


REFUSED = {
    "row 2 below the header has fewer than 2 cells": "a,b\n1,2\nSECRET\n3,4\n",
    "row 2 below the header has a value in column 3": "a,b\n1,2\n1,2,SECRET\n3,4\n",
    "row 2 below the header has a value": "Title\na,b\n1,2\n1,2,3,SECRET\n3,4\n",
    "unclosed quote": 'a,b\n1,2\n1,"SECRET\n3,4\n',
    "line 3 has an unclosed quote": 'a,b\n1,2\n"SECRET,2\n3,4\n',
    "gives column 2 no name": "a,,c,d\n1,2,3,4\n",
    "no row names every column": "a,,c\n1,2,3\n",
    "more than one column is named 'a'": "a,a\n1,2\n",
    "column 'a' holds numbers, but row 6": "a,b\n" + "1,x\n" * 5 + "SECRET,x\n",
    "column 'a' holds numbers, but row 31": "a\n" + "".join(f"{i}\n" for i in range(30)) + "SECRET\n" * 30,
    "column 'a' holds dates, but row 1": "a\nSECRET\n" + "".join(f"2024-01-{i}\n" for i in range(10, 31)),
    "the last row, 31, looks like a total": "a,b\n" + "x,1\n" * 30 + "Total,30\n",
    "decimals or thousands": "a;b\n1.234;x\n",
    "mixes units": "a,b\n5%,x\n0.05,y\n",
    "far more cells": "a,b\n1,2\n1,2\n" + "SECRET," * 200,
    "decimals or lists": 'a,b\n"1,3",SECRET\n2,x\n',
    "one column, or spaces": '"a" "b"\n"1" "SECRET" 2\n',
    "spaces between its cells": "a b\nSECRET 2\n",
    "row 2 is not one, or is not written": "a;b\n1,5;x\n1.5;y\n2,5;z\n",
    "column 'a' holds numbers, but row 2": "a;b\n172,5;x\n168.5;y\n181,5;z\n",
    "column 'b', row 1 has a mark": "a\tb\n172,5\t1.234\n",
    "it is empty": "\n \n",
    "not utf-8 text.*cp1252": CLEAN.encode("cp1252"),
    "not utf-8 text.*utf-16": "a,b\n1,2\n".encode("utf-16-le"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_faulty_file_is_refused_with_its_cause_and_none_of_its_cells(read, message):
    with pytest.raises(ValueError, match=message) as caught:
        read(REFUSED[message])
    assert "SECRET" not in str(caught.value)


def test_a_fault_far_down_a_file_is_found(read):
    with pytest.raises(ValueError, match="row 60001"):
        read("a,b\n" + "1,2\n" * 60_000 + "3\n")


def test_options_settle_what_is_unclear(read):
    assert read("a;b\n1.234;x\n", decimal=",").a[0] == 1234
    assert read("a;b\n1.234;x\n", decimal=".").a[0] == 1.234
    assert read("a:b\n1:2\n", separator=":", text=["B"]).iloc[0].tolist() == [1, "2"]
    assert read('a§b\n1§"x§y"\n', separator="§").iloc[0].tolist() == [1, "x§y"]
    assert read("a,b\nNA,-99\n", missing=["-99"], not_missing="NA").isna().iloc[0].tolist() == [False, True]
    pd.testing.assert_frame_equal(read(CLEAN.encode("utf-16"), encoding="utf-16"), EXPECTED)
    with pytest.raises(ValueError, match="row 1 is not one"):
        read('a,b\n"1,5",2\n', decimal=".")


def test_codes_stay_text(read):
    row = ["12345678901234567890", "None", "007", "1.2.10", "0x1F"]
    assert read("a,b,c,d,e\n" + ",".join(row)).iloc[0].tolist() == row


def test_a_unit_after_many_numbers_is_taken_off(read):
    table = read("a,b,c\n" + "".join(f"{150 + i}.5 cm,{i % 3} years,({i})\n" for i in range(30)))
    assert table.iloc[1].tolist() == [151.5, "1 years", "(1)"]


def people(rows=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "name": [f"SECRET{i}" for i in range(rows)],
            "height": rng.normal(170, 9, rows).round(1),
            "age": rng.integers(18, 80, rows),
            "city": rng.choice(["Leeds", "São Paulo"], rows),
            "sex": rng.choice(["female", "male"], rows),
        }
    )


HEADERLESS = {
    "mixed": people(),
    "numbers": people()[["height", "age"]],
    "text": people()[["name", "city", "sex"]],
    "a gap in the first row": people().assign(height=[None, *people().height[1:]]),
    "dots for gaps": people().assign(height=[".", *people().height[1:]], age=[".", *people().age[1:]]),
    "a rare first city": people().assign(city=["Oslo", *people().city[1:]]),
    "dates": people()[["name"]].assign(seen=pd.date_range("2024-01-01 08:30", periods=40)),
    "named months": people()[["name"]].assign(seen=pd.date_range("2024", periods=40).strftime("%d%b%Y")),
}


@pytest.mark.parametrize("kind", HEADERLESS)
def test_a_first_row_of_data_is_not_taken_for_the_header(read, kind):
    table = HEADERLESS[kind]
    content = table.to_csv(index=False, header=False)
    with pytest.raises(ValueError, match="--no-header") as caught:
        read(content)
    assert not any(str(cell) in str(caught.value).split(": ", 1)[1] for cell in table.iloc[0] if cell != ".")
    assert read(content, names=list(table), text=list(table)).to_csv() == table.to_csv()
    assert list(read(content, header=False))[:2] == ["column1", "column2"]


@pytest.mark.parametrize(
    "names",
    [
        ["name", "2019", "2020", "city", "sex"],
        ["0", "1", "2", "3", "4"],
        ["name", "height", "2024", "city", "sex"],
        ["name", "height", "age", "Leeds", "male"],
    ],
)
def test_headers_with_numbers_or_values_for_names_are_headers(read, names):
    assert list(read(people().to_csv(index=False, header=names))) == names


def test_a_header_that_looks_like_data_can_be_declared(read):
    assert list(read("1.5,7\n2.5,8\n", header=True)) == ["1.5", "7"]
    assert read("a,b\n1,2\n", header=True, names=["x", "y"]).to_dict("list") == {"x": [1], "y": [2]}


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("place", [0, 2, 4])
@pytest.mark.parametrize("closed_in", [10, 11, 30, None])
def test_a_stray_quote_loses_no_row(read, separator, line_end, place, closed_in):
    cells = people().astype(str).assign(age="adult").to_numpy().tolist()
    cells[9][place] = '"never again'
    if closed_in:
        cells[closed_in][place] = 'a screen of 15"'
    content = line_end.join(map(separator.join, [list("abcde"), *cells, []]))
    with pytest.raises(ValueError, match=r"line 11.*--no-quotes"):
        read(content)
    assert read(content, quotes=False).astype(str).to_numpy().tolist() == cells


def test_cells_of_several_lines_are_not_taken_for_rows(read):
    notes = ["Good, on the whole\nbut slow", "One\nTwo, three, four", "Fine", "a, b\nc, d"] * 5
    table = pd.DataFrame({"n": range(20), "note": notes})
    pd.testing.assert_frame_equal(read(table.to_csv(index=False)), table)
    assert read('a,b\n"x,y\nz",1\n', quotes=True).a[0] == "x,y\nz"


def test_a_stray_quote_is_found_among_cells_of_several_lines(read):
    with pytest.raises(ValueError, match="--no-quotes"):
        read("a,b,c\n" + '1,"x\ny",2\n' * 20 + '1,"x,2\n' + "1,x,2\n" * 5 + '1,x",2\n')


def test_padded_quotes_keep_their_separators(read):
    assert read('a, b, c\n1,  "x, ""y"", z", "p"\n').iloc[0].tolist() == [1, 'x, "y", z', "p"]


@pytest.mark.parametrize(
    "content",
    [
        'n age city\nP0 24 "São  Paulo"\nP1 7 York\n',
        '  n  age   city\n P0   24  "São  Paulo" \n P1    7   York\n',
    ],
)
def test_spaces_can_separate_cells(read, content):
    table = read(content, separator=" ")
    assert table.to_dict("list") == {"n": ["P0", "P1"], "age": [24, 7], "city": ["São  Paulo", "York"]}


def test_single_spaces_can_leave_a_cell_empty(read):
    assert read("a b c\n1  3\n4 5 6\n", separator=" ").b.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "content",
    [
        '"id"\t"sex"\n"1"\t7\t"f"\n"2"\t7\t"m"\n',
        "age\tsex\nAda\t7\tf\nBo\t7\tm\n",
        ",age,sex\n0,7,f\n1,7,m\n",
    ],
)
def test_row_names_are_a_first_column(read, content):
    table = read(content)
    assert (table.columns[0], table.sex.tolist()) == ("unnamed", ["f", "m"])


@pytest.mark.parametrize(
    "content",
    [
        "id,sex\n1,f,7\n2,m,7\n",
        "age,sex\n30,f,7\n30,m,8\n",
        "pay,sex\n9100,5,f\n7200,5,m\n",
        "patient,sex\nP1,f,7\nP2,m,7\n",
        "h,sex\n1.5,f,7\n1.6,m,8\n",
        # Quoted values are not taken for R's row names either.
        '"patient","x"\n"P1",30,"f"\n"P2",41,"m"\n',
        '"id","age"\n"1",30,"f"\n"2",41,"m"\n',
        '"id","x"\n"1","30","7"\n"2","41","8"\n',
        '"town","age"\n"Leeds",30,"f"\n"York",41,"m"\n',
        'town,x\n"P1",30,"f"\n"P2",41,"m"\n',
    ],
)
def test_a_missing_last_name_does_not_shift_the_others(read, content):
    with pytest.raises(ValueError, match="those above it name too few"):
        read(content)


def test_lists_of_choices_are_not_decimals(read):
    content = 'choices,income\n1,"65,250"\n"1,3","53,250"\n"2,3","7,000"\n'
    for table in (read(content, text="choices"), read(content, decimal=".")):
        assert table.to_dict("list") == {"choices": ["1", "1,3", "2,3"], "income": [65250, 53250, 7000]}
    assert read('a,b\n"1,2,3",x\n' + '"1,2",x\n' * 9).a[1] == "1,2"
    assert read("a;b\n1,3;x\n2;y\n", decimal=",").a.tolist() == [1.3, 2]


NUMBERS = st.sampled_from(["1,234", "1.234", "65,250", "0,5", "0.5", "1,3", "12", "1.234,5", "1,234.5", "x"])


@given(st.sampled_from(",;\t"), st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=3))
def test_one_column_never_changes_the_values_of_another(tmp_path_factory, separator, rows):
    path, table = tmp_path_factory.getbasetemp() / "two.csv", pd.DataFrame(rows, columns=["a", "b"])
    table.to_csv(path, sep=separator, index=False)
    try:
        beside = gl.read_table(path).a
    except ValueError:
        return
    table.assign(b="x").to_csv(path, sep=separator, index=False)
    pd.testing.assert_series_equal(gl.read_table(path).a, beside)


@pytest.mark.parametrize("content", ["a;b\n1.234;0,5\n", "a\tb\n1,234\t0.5\n", 'a,b\n"1,234","0,25"\n'])
def test_a_mark_that_may_group_thousands_is_not_settled_by_another_column(read, content):
    with pytest.raises(ValueError, match=r"column 'a'.*--decimal"):
        read(content)


@pytest.mark.parametrize("cells", [["3,1", "2", "1,2"], ["1,3", "99", "2"], ["10,20", "20,30", "30"]])
def test_choices_in_any_order_or_with_large_codes_are_not_decimals(read, cells):
    with pytest.raises(ValueError, match="decimals or lists"):
        read("a;b\n" + "".join(f"{cell};x\n" for cell in cells))


@pytest.mark.parametrize("values", [[1.75, 1.8, 2], [12.3, 14.1, 9.7], [0.1, 0.7, 1], [3.5, 5], [1.3, 3.3]])
def test_short_decimals_are_not_choices(read, values):
    assert read("a;b\n" + "".join(f"{value};x\n".replace(".", ",") for value in values)).a.tolist() == values


def test_years_can_name_columns_of_amounts(read):
    assert list(read("Sales\nplace,1990,2000,2015\nx,1,2,3\ny,4,5,6\n")) == ["place", "1990", "2000", "2015"]
    with pytest.raises(ValueError, match="--no-header"):
        read("x,1990,2000\ny,1984,1999\n")


@pytest.mark.parametrize("code", ["007", "1" * 19])
def test_one_code_among_decimals_keeps_the_column_text(read, code):
    assert read(f"a,b\n1.5,x\n{code},y\n").a.tolist() == ["1.5", code]


def test_a_word_for_a_gap_in_the_first_row_does_not_make_it_a_header(read):
    with pytest.raises(ValueError, match="--no-header"):
        read("unknown,f\n170,m\n181,f\nunknown,m\n165,f\n")


@pytest.mark.parametrize("rows", ["city,sex\nLeeds,f\nYork,m\n", '"city","sex"\n"Leeds","f"\n"York","m"\n'])
def test_a_title_above_two_columns_is_not_a_header_without_row_names(read, rows):
    assert list(read("Survey\n" + rows)) == ["city", "sex"]


def test_a_column_of_text_may_be_named_after_one_of_its_values(read):
    table = people()[["city", "sex"]].assign(smoker=["smoker", "never"] * 20)
    pd.testing.assert_frame_equal(read(table.to_csv(index=False)), table)


def test_a_last_row_with_one_number_is_no_footnote(read):
    assert read("a,b,c\n1,x,y\n\n2,,\n").a.tolist() == [1, 2]


def survey(rows=300):
    rng = np.random.default_rng(0)
    choices = {"town": ["Leeds", "York"], "work": ["nurse", "cook"], "sex": ["female", "male"]}
    return pd.DataFrame({name: rng.choice(values, rows) for name, values in choices.items()})


FIRST_ROWS = {
    "two rare values": "Oslo,pilot,male\n" + survey().to_csv(index=False, header=False),
    "recurs far down": "Oslo,pilot\n"
    + survey()[["town", "work"]].to_csv(index=False, header=False)
    + "Oslo,pilot",
    "codes": "".join(f"P{i},note {'abcdefghij'[i]}\n" for i in range(10)),
    "people": "John Smith,js@example.org\nMary Lee,ml@example.org\nWei Chen,wc@example.org\n",
    "a bound": ">89,Oslo,m\n" + "31,Leeds,m\n45,York,f\n" * 9,
    "gaps": "N/A,?,Oslo\n170,31,York\n181,58,Leeds\n",
}


@pytest.mark.parametrize("kind", FIRST_ROWS)
def test_a_first_row_of_words_is_not_taken_for_the_header(read, kind):
    with pytest.raises(ValueError, match=r"line 1 looks like data.*--no-header"):
        read(FIRST_ROWS[kind])


def test_columns_of_choices_are_named_by_their_own_text(read):
    table = survey()[["work"]].assign(Tea=["Tea", None] * 150, Milk=["Milk", "Milk", None] * 100)
    assert list(read(table.to_csv(index=False))) == list(table)


def test_a_second_header_does_not_become_a_person(read):
    rows = survey().to_csv(index=False, header=False)
    content = "Where?,What?,Sex?\nResponse,Open-Ended Response,Response\n" + rows
    with pytest.raises(ValueError, match=r"second header.*--header"):
        read(content)
    assert len(read(content, header=True)) == 301


def test_the_label_rows_of_qualtrics_are_skipped(read):
    keys = ",".join(f'"{{""ImportId"":""{key}""}}"' for key in ("progress", "QID1"))
    table = read(f'Progress,Q1\nProgress,"Your age,\nin years"\n{keys}\n100,31\n50,58\n')
    assert table.to_dict("list") == {"Progress": [100, 50], "Q1": [31, 58]}


def test_codes_with_a_point_keep_their_zeros(read):
    codes = ["038.9", "250.00", "401.9", "486"]
    assert read("a,b\n" + "".join(f"{code},x\n" for code in codes)).a.tolist() == codes
    same_width = "a,b\n038.9,x\n401.9,y\n"
    with pytest.raises(ValueError, match=r"codes, or decimals.*--text.*--decimal"):
        read(same_width)
    assert (read(same_width, text="a").a[0], read(same_width, decimal=".").a[0]) == ("038.9", 38.9)


def test_quoted_row_names_may_be_codes(read):
    assert read('"age" "sex"\n"GSM7" 30 "f"\n"GSM2" 41 "m"\n', separator=" ").age.tolist() == [30, 41]


@pytest.mark.parametrize("cells", [["1,5", "2", "5", "2,5"], ["0,2", "3", "0,3"], ["101,102", "101", "102"]])
@pytest.mark.parametrize("separator", ",;")
def test_choices_that_look_like_halves_fractions_or_thousands_are_refused(read, cells, separator):
    content = pd.DataFrame({"a": cells, "height": 172.5}).to_csv(index=False, sep=separator)
    with pytest.raises(ValueError, match=r"column 'a'.*--decimal"):
        read(content)
    assert read(content, text="a").a.tolist() == cells


def test_a_total_without_a_label_is_refused(read):
    rows = "town,pay\n" + "".join(f"York,{i}.1\n" for i in range(20))
    with pytest.raises(ValueError, match=r"looks like a total.*'pay'"):
        read(rows + ",192\n")
    assert len(read(rows + ",191\n")) == 21


def test_quotes_escaped_as_spark_and_r_do_are_read(read):
    assert read('a,b\n1,"a \\"good\\", long day"\n').b[0] == 'a "good", long day'
    assert read('a,b\n"C:\\","say ""hi"""\n').iloc[0].tolist() == ["C:\\", 'say "hi"']


def test_signs_leave_whole_numbers_whole(read):
    assert read("a,b\n+5,x\n-3,y\n").a.dtype == "int64"
