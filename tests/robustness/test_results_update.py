from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtamt.errors import RtamtError
from rtamt.robustness.sweep.results import RunSettings, encode_results, parse_results, read_results
from rtamt.robustness.sweep.results_update import save_results
from tests.support.labelled_audio import create_result_rows

OLD_ROWS = create_result_rows("a", {-1.5: [50.25, 60]})
NEW_ROWS = create_result_rows("=b; é, 2", {-1.5: [70.5]})
ALL_ROWS = NEW_ROWS + OLD_ROWS


@given(
    delimiter=st.sampled_from(",;\t"),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    column_order=st.permutations(range(9)),
    title=st.sampled_from(["", "\ufeff", "My sweep\n"]),
    has_final_newline=st.booleans(),
)
def test_save_results_edited_file_is_appended_to(
    tmp_path_factory, delimiter, line_ending, column_order, title, has_final_newline
):
    lines = encode_results(OLD_ROWS).decode().splitlines()
    added_cells = ["comment", "=G2-G3", "rushed"]
    table = [[*line.split(","), cell] for line, cell in zip(lines, added_cells, strict=True)]
    text = line_ending.join(delimiter.join(row[index] for index in column_order) for row in table)
    text = text.replace(".", ",") if delimiter == ";" else text
    edited = (title + text + line_ending * has_final_newline).encode()
    path = tmp_path_factory.mktemp("edited") / "results.csv"
    path.write_bytes(edited)
    save_results(path, OLD_ROWS, ALL_ROWS, force=False)
    assert path.read_bytes() == edited
    save_results(path, ALL_ROWS, ALL_ROWS, force=False)
    assert path.read_bytes().startswith(edited)
    assert read_results(path) == OLD_ROWS + NEW_ROWS
    assert (b"70,5" if delimiter == ";" else b"70.5") in path.read_bytes()


@pytest.mark.parametrize("is_edited", [False, True])
def test_save_results_version_1_gains_settings_unless_edited(tmp_path, is_edited):
    settings = RunSettings("offline", 0, -0.5, None, "0.1.0")
    rows = [replace(row, settings=settings) for row in OLD_ROWS + NEW_ROWS]
    (path := tmp_path / "results.csv").write_bytes(
        b"Title\n" * is_edited + encode_results(OLD_ROWS)
    )
    save_results(path, rows, rows, force=False)
    assert read_results(path) == rows
    assert {row.settings for row in read_results(path)} == {None if is_edited else settings}


def test_save_results_unedited_file_takes_the_new_order(tmp_path):
    (path := tmp_path / "results.csv").write_bytes(encode_results(OLD_ROWS))
    save_results(path, ALL_ROWS, ALL_ROWS, force=False)
    assert path.read_bytes() == encode_results(ALL_ROWS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (encode_results(ALL_ROWS), "1 results from other inputs"),
        (encode_results(OLD_ROWS) + b"Mean,,,,90,55,55,\r\n", "line 4"),
    ],
)
def test_save_results_unknown_rows_need_force(tmp_path, content, message):
    (path := tmp_path / "results.csv").write_bytes(content)
    with pytest.raises(RtamtError, match=f"{message}.*--force"):
        save_results(path, OLD_ROWS, OLD_ROWS, force=False)
    assert path.read_bytes() == content
    save_results(path, OLD_ROWS, OLD_ROWS, force=True)
    assert read_results(path) == OLD_ROWS


@pytest.mark.parametrize("delimiter", ",;")
def test_save_results_with_force_keeps_added_columns(tmp_path, delimiter):
    lines = [*encode_results(OLD_ROWS).decode().splitlines(), "Mean,,,,90,55,55,"]
    added_cells = ["My Comment,,", "rushed,1,2", "dropped,,", "mean,,"]
    text = "\n".join(f"{cells},{line}" for cells, line in zip(added_cells, lines, strict=True))
    (path := tmp_path / "results.csv").write_text(text.replace(",", delimiter))
    rows = [*NEW_ROWS, replace(OLD_ROWS[0], score=NEW_ROWS[0].score)]
    save_results(path, rows, rows, force=True)
    assert read_results(path) == rows
    assert [record[-3:] for record in parse_results(path).records] == [
        ["My Comment", "", ""],
        ["", "", ""],
        ["rushed", "1", "2"],
    ]
