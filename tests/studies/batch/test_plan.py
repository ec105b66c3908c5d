from datetime import date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fundusreg
from fundusreg import InputError
from fundusreg.io.tables import read_table, write_csv
from fundusreg.studies.batch.dates import read_dates
from fundusreg.studies.batch.jobs import Settings
from fundusreg.studies.batch.plan import read_plan
from fundusreg.studies.ids import folder_names

COHORT = "subject,eye,date,path"


def dates(*texts, order=None):
    with TemporaryDirectory() as folder:
        write_csv(Path(folder, "dates.csv"), ["id", "date"], enumerate(texts))
        return read_dates(read_table(Path(folder, "dates.csv"), ["date"]).rows, order)


@given(
    st.dates(date(1970, 1, 1), date(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]),
)
def test_clear_dates_are_read_as_written(day, form):
    assert dates(day.strftime(form))[0].date() == day


@pytest.mark.parametrize(
    ("texts", "order", "first"),
    [
        (["03/04/2021", "25/04/2021"], None, datetime(2021, 4, 3)),
        (["03/04/2021", "4/25/2021"], None, datetime(2021, 3, 4)),
        (["04.04.2021"], None, datetime(2021, 4, 4)),
        (["3.4.21"], "day-first", datetime(2021, 4, 3)),
        (["21/04/03"], "day-first", datetime(2003, 4, 21)),
        (["3/4/2021 1:05 PM"], "month-first", datetime(2021, 3, 4, 13, 5)),
        (["2021-03-04T09:30:15Z"], None, datetime(2021, 3, 4, 9, 30, 15)),
        (["4th March 2021"], None, datetime(2021, 3, 4)),
    ],
)
def test_the_order_comes_from_the_column_or_the_option(texts, order, first):
    assert dates(*texts, order=order)[0] == first


@pytest.mark.parametrize(
    ("texts", "order", "cause"),
    [
        (["2021-01-20", "03/04/2021"], None, "day-first or month-first"),
        (["21-04-03"], None, "ambiguous"),
        (["25/04/2021", "04/25/2021"], None, "is month-first, but"),
        (["25/04/2021"], "month-first", "not a month-first date"),
        (["44259"], None, "not a date"),
        (["2021-02-30"], None, "not a date"),
    ],
)
def test_doubtful_dates_get_a_message(texts, order, cause):
    with pytest.raises(InputError, match=cause):
        dates(*texts, order=order)


@given(
    st.lists(st.text(min_size=1) | st.sampled_from(["a", "A", "..", "../x", "NUL"]), unique=True)
)
def test_folder_names_are_distinct_and_stay_inside(ids):
    names = folder_names(ids)
    assert len({name.casefold() for name in names}) == len(ids)
    for name in names:
        assert not set(name) & set('/\\:*?"<>|\0')
        assert name == name.strip(". ") != "NUL"
        assert len(name.encode()) < 255


def test_plain_ids_are_their_own_folders():
    assert folder_names(["P01", "eye 3.left-b", "Zoë"]) == ["P01", "eye 3.left-b", "Zoë"]
    assert folder_names(["results.csv"]) != ["results.csv"]


def test_a_workbook_is_grouped_by_eye_and_ordered_by_date(tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Subject", "Eye", "Date", "Path"],
        [7, "OD", datetime(2022, 1, 5), "c.png"],
        [7, "right", "2021-03-04", "a.png"],
        [7, "os", datetime(2021, 3, 4), "l.png"],
        [7, "R", datetime(2021, 3, 4), "b.png"],
    ):
        book.active.append(row)
    book.save(tmp_path / "cohort.xlsx")
    plan = read_plan(tmp_path / "cohort.xlsx", Settings(tmp_path, {}, True), None)
    assert [[file.stem for file in job.files] for job in plan.jobs] == [["a", "b", "c"], ["l"]]
    assert list(plan.rows) == [
        "7_R_2022-01-05",
        "7_R_2021-03-04",
        "7_L_2021-03-04",
        "7_R_2021-03-04_2",
    ]


@pytest.mark.parametrize(
    ("lines", "options", "cause"),
    [
        (["id,fixed,moving", "x,a.png,b.png", "x,a.png,c.png"], {}, "already used on line 2"),
        (["id,fixed,moving"], {}, "no rows"),
        (["id,first,second", "x,a.png,b.png"], {}, "fixed, moving"),
        (["id,fixed,moving", "x,a.png,b.png", "y,a.png,out/x/warped.png"], {}, "written over"),
        (["id,fixed,moving", "x,a.png,b.png"], {"model": "wavy"}, "wavy"),
        (["id,fixed,moving", "x,a.png,b.png"], {"jobs": 0}, "under 1"),
        ([COHORT, "s,OU,2021-01-01,a.png"], {}, "line 2: the eye is 'OU'"),
        ([COHORT, "p1,R,2021-01-01,a.png", "P1,R,2022-01-01,b.png"], {}, "almost 'p1'"),
    ],
)
def test_a_doubtful_table_is_refused_before_any_work(table, tmp_path, lines, options, cause):
    with pytest.raises(InputError, match=cause):
        fundusreg.batch(table(*lines), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_table_is_never_written_over(table, tmp_path):
    path = table("id,fixed,moving", "x,a.png,b.png").rename(tmp_path / "results.csv")
    with pytest.raises(InputError, match="is an input"):
        fundusreg.batch(path, tmp_path)
