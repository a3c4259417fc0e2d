import pytest

from deepcover_lab.data.reading import read_data
from deepcover_lab.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", input_shape=(2,), **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_data(tmp_path / "t.csv", input_shape=input_shape, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "a,b,label\n1.5,2,0\n3,-4.25,1\n",
        "\ufeffa;b;LABEL\r\n1,5;2;0\r\n3;-4,25;1\r\n",
        "a;b;label\n1.5;2;0\n3;-4.25;1",
        "a\tb\tTarget\r1.5\t2\t0\r3\t-4.25\t1\r",
        'a,b,y\n"1,5","2","0"\n"3","-4,25","1"\n',
        "Results,,\n,,\na,b,class\n\n1.5,2,0\n,,\n3,-4.25,1\n,,\n",
        "Results, run 2\n\na,b,class\n1.5,2,0\n3,-4.25,1\n",
        "sep=;\na;b;label\n1,5;2;0\n3;-4,25;1\n",
        ",a,b,label\n7,1.5,2,0\n3,3,-4.25,1\n",
        "a,b,label,Remarks\n1.5,2,0,\n3,-4.25,1,check again\n",
        "Id,label,a,b\n1,0,1.5,2\n2,1,3,-4.25\n",
        "a , b , label,\n 1.5 , 2 , 0,\n  \n3, -4.25, 1,\n",
        ",a,b,label\n,1.5,2,0\n,3,-4.25,1\n",
    ],
)
def test_spreadsheet_variants_read_alike(read, text):
    data = read(text)
    assert (data.x.tolist(), data.y.tolist(), data.columns) == ([[1.5, 2], [3, -4.25]], [0, 1], ("a", "b"))


def test_no_header_loses_no_row_and_whole_numbers_stay_whole(read):
    data = read("0,1,cat\n\n2,3,None\n", label="last")
    assert (data.x.tolist(), data.y.tolist(), data.columns) == ([[0, 1], [2, 3]], ["cat", "None"], None)
    assert data.x.dtype.kind == "i"
    assert read("0.0,1.0\n").x.dtype.kind == "f"


def test_a_column_named_y_is_an_input_if_the_model_needs_it(read):
    assert read("x,y\n1,2\n").y is None
    assert read("x,y,label\n1,2,3\n").columns == ("x", "y")


@pytest.mark.parametrize("text", ["1.125,2\n3,4\n", "1,125;2\n3,000;4\n", "1.125;2.5\n3;4\n"])
def test_three_decimals_are_read_where_the_file_shows_that_they_are_decimals(read, text):
    assert read(text).x[:, 0].tolist() == [1.125, 3]


@pytest.mark.parametrize(
    "text",
    [
        '"2,322.5",1\n"-1,234",2\n"1,234,567",3\n',
        '2322.5,1\n"-1,234",2\n"12,34,567",3\n',
        "2.322,5;1\n-1.234;2\n1.234.567;3\n",
        "2,322.5;1\n-1,234;2\n1,234,567;3\n",
        "2\u00a0322,5\t1\n-1 234\t2\n1\u202f234\u202f567\t3\n",
        "2'322.5;1\n-1'234;2\n1'234'567;3\n",
    ],
)
def test_thousands_separators_that_leave_no_doubt_are_read(read, text):
    assert read(text).x[:, 0].tolist() == [2322.5, -1234, 1234567]


def test_another_column_can_show_which_mark_sets_thousands_apart(read):
    assert read("52.000;1,5\n900;2\n").x.tolist() == read('"52,000",1.5\n900,2\n').x.tolist()
    assert read("52.000;1,5\n900;2\n").x[0, 0] == 52000


def test_a_fraction_far_down_is_not_cut_to_a_whole_number(read):
    assert read("a;b\n" + "1;2\n" * 200 + "0,5;2\n").x[-1, 0] == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\na,b\n1,2\n\n3,n/a\n", "line 6, column 'b': 'n/a'"),
        ("a,b\n1,\n3,4\n", "line 2, column 'b': the cell is empty"),
        ("?,2\n3,4\n", r"line 1, column '1': '\?'"),
        ("a,b\n1,2\n3,4,5\n", "line 3: there is a value outside"),
        ("a,b\n" + "1,2\n" * 200 + "3,4,5,6\n", "line 202"),
        ('a,b\n"1,234",2\n', "line 2, column 'a': '1,234'"),
        ("a;b\n1,5;2,5\n1.234;2\n", "line 3, column 'a': '1.234'"),
        ("a;b\n1.200;2\n15.000;2\n", "'1.200' could be a decimal or have a thousands separator"),
        ("a;b\n1,200;2\n42;2\n", "'1,200' could be"),
        ("a\tb\n1.200\t2\n42\t2\n", "'1.200' could be"),
        ('a,b\n"12,34.5",2.5\n', "line 2, column 'a': '12,34.5'"),
        ("a;b\n1,5;1.2.2024\n", "line 2, column 'b': '1.2.2024'"),
        ("a,b\n1,inf\n", "line 2, column 'b': 'inf'"),
        ("a,b,label\n1,2,\n3,4,1\n", "line 2, column 'label': the label is empty"),
        ("a,b,kind\n1,2,0\n", "Name the label column"),
        ("1,2,0\n", "Name the label column"),
        ("a,label\n1,2\n", "model takes 2"),
        ("a,b,label,class\n1,2,0,0\n", "could each be the label"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_refused_with_the_remedy(read, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read("é,b\n1,2\n", encoding)
