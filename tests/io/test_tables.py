import csv
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundusreg import InputError
from fundusreg.io.points import read_landmarks
from fundusreg.io.tables import read_table, row_ids, write_csv

FIXED, MOVING = [[1.5, 2], [1234.5, 6]], [[3, -4.25], [7, 8]]


@pytest.fixture
def table(tmp_path):
    def write(content):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize(
    "content",
    [
        "1.5 2 3 -4.25\n1234.5 6 7 8\n",
        "  1.5   2\t3 -4.25 \r\n\r\n1.2345e3 6 7 8",
        "1,5 2 3 -4,25\n1234,5 6 7 8\n",
        "1,5;2;3;-4,25\n1234,5;6;7;8\n",
        "1,5;2;3;-4,25\n1.234,5;6;7;8\n",
        '1.5,2,3,-4.25\n"1,234.5",6,7,8\n',
        "Points of both eyes\n1.5 2 3 -4.25\n1234.5 6 7 8\n",
        "# x1 y1 x2 y2\n1.5,2,3,-4.25\n1234.5,6,7,8\n",
        "x_fixed,y_fixed,x_moving,y_moving\r1.5,2,3,-4.25\r1234.5,6,7,8\r",
        "\ufeffEye 7, left\n\n X Fixed ; Y Fixed;X-MOVING;y_moving;;\n1,5; 2;3;−4,25;;\n;;;;;\n"
        "1234,5;6;7;8;;\n",
        'sep=,\nnote,moving_x,moving_y,fixed_x,fixed_y\n"a, b",3,"-4,25","1,5",2\n,7,8,"1234,5",6',
        "x_fixed\ty_fixed\tx_moving\ty_moving\n1.5\t2\t3\t-4.25\n1234.5\t6\t7\t8".encode("utf-16"),
        '"Pt-0","true","3","-4.25","1.5","2"\n"Pt-1","false","1","1","1","1"\n'
        '"Pt-2","true","5","5","Infinity","Infinity"\n"Pt-3","true","7","8","1234.5","6"\n',
    ],
)
def test_landmarks_read_the_same_however_they_were_saved(table, content):
    assert [points.tolist() for points in read_landmarks(table(content))] == [FIXED, MOVING]


def test_a_workbook_is_searched_sheet_by_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    header = ["X fixed", "Y fixed", "X moving", "Y moving"]
    for row in (["Title"], [], header, *np.c_[FIXED, MOVING].tolist()):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert [points.tolist() for points in read_landmarks(tmp_path / "t.xlsx")] == [FIXED, MOVING]
    assert read_table(tmp_path / "t.xlsx", ["x_fixed"]).rows[0].line == 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("1 2 3 4\n5 6 7\n", "line 2: .*'y_moving' is empty"),
        ("1 2 3\n5 6 7 8\n", "no landmarks"),
        ("1 2 3 4\n5 6 7 8 9\n", "line 2: has 5 cells"),
        ("1 2 3 oops\n5 6 7 8\n", "line 1: .*'oops'"),
        ("1 2 3 4\n5 6 7 nan\n", "line 2: .*'nan'"),
        ("mx,my,fx,fy\n1,2,3,4\n", "no landmarks in the columns x_fixed"),
        ('"1,234",2,3,4\n950,6,7,8\n', "line 1: .*thousands"),
        ("1.234;2,5;3;4\n950,5;6;7;8\n", "line 1: .*thousands"),
        ("1.234;2,5;3;4\n950;6;7;8\n", "line 1: .*thousands"),
        ("x_fixed,X fixed,y_fixed,x_moving,y_moving\n", "two columns"),
        ("Größe\n1 2 3 4".encode("cp1252"), "not UTF-8"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(table, content, cause):
    with pytest.raises(InputError, match=rf"t\.csv.*{cause}"):
        read_landmarks(table(content))


@pytest.mark.parametrize("text", ["123.456,2,3,4", "123,456;2;3;4", "123,456\t2,5\t3\t4"])
def test_three_decimals_are_not_thousands(table, text):
    assert read_landmarks(table(text))[0][0, 0] == 123.456


def test_paths_are_found_from_the_table(table, tmp_path):
    image = tmp_path / "visit 1" / "OD.png"
    image.parent.mkdir()
    image.touch()
    (tmp_path / "OD.png").touch()
    cells = [
        "visit 1/OD.png",
        r".\visit 1\OD.png",
        r"C:\Study\visit 1\OD.png",
        image,
        r"C:\v2\OD.png",
    ]
    rows = read_table(table("\n".join(["File", *map(str, cells)])), ["file"]).rows
    assert [row.path("file") for row in rows[:-1]] == [image] * 4
    assert not rows[-1].path("file").exists()


def test_a_cell_that_is_no_path_names_a_missing_file(table):
    rows = read_table(table(f"file\n~nobody-at-all/a.png\nC:\\a\\{'b' * 999}"), ["file"]).rows
    assert [row.path("file").name[-5:] for row in rows] == ["a.png", "bbbbb"]


def test_ids_default_to_row_numbers_and_may_not_repeat(table):
    rows = read_table(table("id,n\na,1\n,2\n\na,3"), ["id"]).rows
    assert row_ids(rows[:2]) == ["a", "2"]
    with pytest.raises(InputError, match=r"line 5: .* already used on line 2"):
        row_ids(rows)


def test_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@SUM(A1)", "-x", "+a", "-1.5", -2, None, np.nan, np.float64(0.5)]
    write_csv(tmp_path / "t.csv", ["id", "n"], [{"id": cell, "n": 1} for cell in cells])
    written = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert written[1:] == ["'=1+1", "'@SUM(A1)", "'-x", "'+a", "-1.5", "-2", "", "", "0.5"]


@given(st.lists(st.text('ab=+-@,;"\n\t é眼1.').map(str.strip), min_size=1))
def test_written_text_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "t.csv"
    write_csv(path, ["id", "n"], [[cell, 1] for cell in cells])
    assert [row["id"] for row in read_table(path, ["id", "n"]).rows] == cells


@given(st.binary() | st.text('019.,;-e" \t\r\n\0x').map(str.encode))
def test_any_bytes_give_landmarks_or_an_input_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "t.csv"
    path.write_bytes(content)
    with suppress(InputError):
        assert np.isfinite(read_landmarks(path)).all()
