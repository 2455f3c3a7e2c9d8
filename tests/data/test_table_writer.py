import subprocess

import numpy as np
import openpyxl
import pytest
from support.real_data import need_program

from underspeech import UserError
from underspeech.formats.table_writer import write_table
from underspeech.formats.tables import read_table

COLUMNS = {
    "id": ["007", "-3g5y", "1E5", "März"],
    "text": ["=1+1", '@she said "no", twice', "我很好", None],
    "=size": np.array([0.1, -2.5, np.nan, 1e-7], np.float32),
    "count": [1, None, 3, -4],
}


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_table_reads_back_as_it_was_written(tmp_path, name):
    write_table(tmp_path / name, COLUMNS)
    table = read_table(tmp_path / name, ["id"], 1)
    assert (table.header, table.texts("id")) == (list(COLUMNS), COLUMNS["id"])
    assert table.texts("text") == [*COLUMNS["text"][:3], ""]
    assert (table.numbers("=size"), table.numbers("count")) == ([0.1, -2.5, None, 1e-7], COLUMNS["count"])


def test_no_text_becomes_a_formula(tmp_path):
    write_table(tmp_path / "out.csv", COLUMNS, missing="NA")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines()[:3] == [
        "\ufeffid,text,'=size,count",
        "007,'=1+1,0.1,1",
        """\'-3g5y,"'@she said ""no"", twice",-2.5,NA""",
    ]
    write_table(tmp_path / "out.xlsx", COLUMNS)
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("007", "s"), ("=1+1", "s"), (0.1, "n"), (1, "n")]


def test_r_reads_the_csv(tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    write_table(tmp_path / "out.csv", COLUMNS, missing="NA")
    script = 'd <- read.csv("out.csv"); cat(d$id[4], d$text[3], is.na(d$text[4]), sum(d$count, na.rm=TRUE), d[3, 3])'
    said = subprocess.run([need_program("Rscript"), "-e", script], cwd=tmp_path, capture_output=True, check=True).stdout
    assert said.decode() == "März 我很好 TRUE 0 NA"


@pytest.mark.parametrize(
    "columns",
    [{"id": np.zeros(2**20)}, {str(number): [0] for number in range(2**14 + 1)}, {"text": ["x" * 2**15]}],
    ids=["rows", "columns", "cell"],
)
def test_what_a_sheet_cannot_hold_is_refused(tmp_path, columns):
    with pytest.raises(UserError, match=r"Write a \.csv"):
        write_table(tmp_path / "out.xlsx", columns)
    assert not list(tmp_path.glob("*.xlsx"))
