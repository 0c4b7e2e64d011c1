import pytest

from blindside.errors import InputError
from blindside.grids.quoted import read_quoted


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "paper.csv").write_text(text, encoding="utf-8-sig")
        return read_quoted(tmp_path / "paper.csv")

    return from_text


def test_figures_pasted_from_a_paper(read):
    assert read("row, A, B \r\n  \r\nmim, −1.5, 30\r\nbsr,,4\r\n") == {
        "mim": {"A": -1.5, "B": 30},
        "bsr": {"B": 4},
    }


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "on the first line"),
        ("row;A\nmim;1", "with commas"),
        ("row,A\nmim,1,5", "mim has 2 cells for 1 columns"),
        ("row,A\nmim,nan", "'nan' at mim, A is not a number"),
        ("row,A\nmim,1\nmim,2", "mim is listed twice"),
    ],
)
def test_an_unclear_table_is_refused(text, words, read):
    with pytest.raises(InputError, match=words):
        read(text)
