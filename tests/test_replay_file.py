import csv
import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune import csv_file
from autotune.csv_file import open_csv
from autotune.errors import UsageError
from autotune.ops.linear.problem import DEFAULTS
from autotune.replay_file import Recorded, read_replay, write_replay
from autotune.space.pool import Candidate

SWEEP = """\
op,arch,m,k,n,bias,variant,per_core_M,fuse_batch,math_fidelity,label,status,latency_us,is_baseline
linear,blackhole,64,1280,96,True,mcast2d,2,,HiFi2,é,ok,1234.5,True
linear,blackhole,64,1280,96,True,mcast1d_in0,4,False,HiFi4,é,ok,17.125,False
linear,blackhole,64,1280,96,True,mcast1d_in0,8,True,HiFi4,é,l1_overflow,,False
"""
HEADER, BODY = SWEEP.split("\n", 1)
GERMAN = SWEEP.replace(",", ";").replace(".", ",")
SAVED = {
    "gzip": gzip.compress(SWEEP.encode()),
    "bom and crlf": SWEEP.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": SWEEP.replace("\n", "\r"),
    "utf-16 with tabs": SWEEP.replace(",", "\t").encode("utf-16"),
    "cp1252": SWEEP.encode("cp1252"),
    "decomposed accents": SWEEP.replace("é", "e\u0301", 1),
    "one name in words": SWEEP.replace("fuse_batch", "Fuse Batch"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234").replace("1280", "1.280"),
    "thousands commas": SWEEP.replace("1234.5", '"1,234.5"').replace("1280", '"1,280"'),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "sep line": "sep=;\n" + GERMAN,
    "titles and empty rows": f'Sweep of "fc2, Monday\n,,,\n\n{HEADER}\n,,,\n{BODY}\n\n',
    "upper-case header": f"{HEADER.upper()}\n{BODY}",
    "header in words": f"{HEADER.replace('_', ' ').title()}\n{BODY}",
    "padding": SWEEP.replace(",", " , "),
    "spreadsheet values": SWEEP.replace("True", "TRUE").replace(",4,", ",4.0,").replace(",ok,", ",OK,"),
    "index and notes": f",Notes,{HEADER}\n" + "".join(f"{i},x{i},{r}\n" for i, r in enumerate(BODY.split())),
    "reordered": "\n".join(",".join(row.split(",")[::-1]) for row in [HEADER, *BODY.split()[::-1]]),
    "the column's unit in a cell": SWEEP.replace(",2,", ",2 M,"),
    "concatenated": SWEEP + SWEEP,
}


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "sweep.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def contents(sweep):
    return {sweep.pool[row]: result for row, result in enumerate(sweep.results)}


def test_reads_fields_configs_and_results(save):
    sweep = read_replay(save(SWEEP))
    assert sweep.fields == {"op": "linear", "arch": "blackhole", "m": 64, "k": 1280, "n": 96, "bias": True}
    assert sweep.pool[0] == Candidate("mcast2d", {"per_core_M": 2, "math_fidelity": "HiFi2", "label": "é"})
    assert sweep.pool[1].params["fuse_batch"] is False
    assert sweep.results == [Recorded("ok", 1234.5), Recorded("ok", 17.125), Recorded("l1_overflow", None)]
    assert (sweep.baseline, sweep.calls) == (0, 1)


@pytest.mark.parametrize("form", SAVED)
def test_a_resaved_file_is_the_same_sweep(save, form):
    original, saved = read_replay(save(SWEEP)), read_replay(save(SAVED[form]))
    assert contents(saved) == contents(original)
    assert (saved.fields, saved.digest) == (original.fields, original.digest)
    assert saved.pool[saved.baseline] == original.pool[original.baseline]


@pytest.mark.parametrize(
    ("old", "new"),
    [("17.125", "17.126"), (",8,", ",6,"), ("1280", "640"), ("l1_overflow", "hang"), ("5,True", "5,False")],
)
def test_other_content_has_another_digest(save, old, new):
    assert read_replay(save(SWEEP)).digest != read_replay(save(SWEEP.replace(old, new))).digest


def test_a_sweep_of_any_kernel(save):
    text = "MWG,m,calls,status,latency_us\n1,3,32,ok,5\n2,3,32,Failed,-1\n3,3,32,running,\n4,3,32,ok,\n"
    sweep = read_replay(save(text))
    assert sweep.pool[0] == Candidate("recorded", {"MWG": 1, "m": 3})
    assert sweep.results == [Recorded("ok", 5), Recorded("invalid", None, "Failed"), Recorded("ok", None)]
    assert (sweep.fields, sweep.baseline, sweep.calls) == ({}, None, 32)


def test_a_field_that_varies_is_a_parameter(save):
    sweep = read_replay(save(SWEEP.replace("True,mcast2d", "False,mcast2d")))
    assert "bias" not in sweep.fields
    assert [sweep.pool[row].params["bias"] for row in range(3)] == [False, True, True]


def test_pairs_that_would_be_one_decimal_stay_apart(save):
    german = read_replay(save("grid;x;status;latency_us\n8,1;0,5;ok;1,5\n8,10;0,5;ok;2,5\n4,2;0,25;ok;3,5\n"))
    assert [german.pool[row].params["grid"] for row in range(3)] == ["8,1", "8,10", "4,2"]
    plain = 'grid,x,status,latency_us\n"8,1",0.5,ok,1.5\n"8,10",0.5,ok,2.5\n"4,2",0.25,ok,3.5\n'
    assert german.digest == read_replay(save(plain)).digest


def test_a_time_is_read_like_the_other_times_and_not_like_a_column_of_pairs(save):
    sweep = read_replay(save('grid,status,latency_us\n"8,1",ok,1.234\n"8,10",ok,2.5\n"4,2",ok,3\n'))
    assert [result.latency_us for result in sweep.results] == [1.234, 2.5, 3]


def test_repeats_merge_into_their_median_or_their_failure(save):
    rows = "2,ok,9,\n1,ok,1,\n2,ok,4,\n1,hang,,\n2.0,ok,5,\n3,ok,7,yes\n"
    sweep = read_replay(save("x,status,latency_us,is_baseline\n" + rows))
    assert [sweep.pool[row].params["x"] for row in range(3)] == [2, 1, 3]
    assert sweep.results == [Recorded("ok", 5), Recorded("hang", None), Recorded("ok", 7)]
    assert sweep.baseline == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no finished trials"),
        ("title\nx,status,time\n1,ok,2\n", "line 2: The header has no column 'latency_us'"),
        ("a,b\n1,2\n", "no header row"),
        ("x,X,status,latency_us\n1,1,ok,2\n", "more than one column named 'x'"),
        ("status,latency_us\nok,1\nok,2\n", "no parameter columns"),
        ("x;status;latency_us\n1;ok;1.234\n", "line 2: '1.234' could be 1234 or 1.234.*Write 1234 or 1.2340"),
        ('x,status,latency_us\n\n1,ok,"1,234"\n', "line 3: '1,234' could be"),
        ("x,status,latency_us\n1,ok,12,5\n", "line 2: The row has 4 cells and the header 3"),
        ('x,status,latency_us\n"1,ok,2\n2,ok,3\n', "line 2: A quote opens"),
        (SWEEP.replace("17.125", "#DIV/0!"), "line 3: latency_us is '#DIV/0!'"),
        (SWEEP.replace("17.125", "0"), "line 3: .* above zero"),
        (SWEEP.replace("l1_overflow", ""), "line 4: status is empty"),
        (SWEEP.replace("1280", "640", 1), "line 3: k is 1280 here and 640 above"),
        (SWEEP.replace("1280", "wide"), "whole number for k"),
        (SWEEP.replace("125,False", "125,True"), "true for 2 configs"),
        (SWEEP.replace("125,False", "125,maybe"), "line 3: is_baseline is 'maybe'"),
        ("x,calls,status,latency_us\n1,0,ok,2\n", "calls is 0"),
        (gzip.compress(SWEEP.encode())[:-12], "incomplete gzip"),
        (b"PK\x03\x04workbook", "Save the sheet as CSV"),
        (b"\x7fELF\x00\x00\x00\x00binary", "not a text file"),
    ],
    ids=lambda value: "",
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(save, content, message):
    with pytest.raises(UsageError, match=f"sweep.csv.*{message}"):
        read_replay(save(content))


def test_a_missing_file_is_a_usage_error(tmp_path):
    with pytest.raises(UsageError, match=r"Cannot read .*nothing\.csv"):
        read_replay(tmp_path / "nothing.csv")


def test_the_size_limit_is_enforced(save, monkeypatch):
    monkeypatch.setattr("autotune.replay_file.MAX_ROWS", 2)
    with pytest.raises(UsageError, match=r"line 4: .* at most 2 rows"):
        read_replay(save(SWEEP))


@pytest.mark.parametrize(
    ("text", "number"),
    [("3 253,696", 3253.696), ("1.234.567", 1234567), ("0,125", 0.125), ("1,5E+03", 1500), ("-2", -2)],
)
def test_numbers_that_can_be_read_in_only_one_way(save, text, number):
    with open_csv(save(f"a;b\n{text};x\n"), ["a"]) as table:
        assert [table.as_number(cells[0], any_mark=True) for cells in table] == [number]


def test_rows_stream_and_know_their_line(save):
    count = 20 * csv_file.SAMPLE_ROWS
    text = 'A,B\n"two\nlines",0\n' + "".join(f"x,{row}\n" for row in range(1, count))
    seen = []
    path = save(gzip.compress(text.encode())[:-100])
    with open_csv(path, ["b"], streamed=True) as table, pytest.raises(UsageError):
        for cells in table:
            seen.append((table.line, table.as_number(cells[table.column("b")])))
    assert seen[:2] == [(2, 0), (4, 1)]
    assert len(seen) > count / 2


texts = st.text("aZé 1.,;'\"=+-@\t\r\n", max_size=6) | st.sampled_from(["true", "1,234", "12", "=A1", "8x8"])
cells = texts | st.integers(2, 10**12) | st.floats(-1e9, 1e9).filter(lambda number: number % 1)
params = st.fixed_dictionaries({}, optional={"x": cells, "per_core_M": cells, "Flag": st.booleans()})
outcomes = st.tuples(st.sampled_from(["ok", "not_identical", "hang"]), st.none() | st.floats(1e-3, 1e9))
sweeps = st.dictionaries(st.builds(Candidate, texts, params), outcomes, min_size=1, max_size=5)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(sweeps, st.sampled_from(["sweep.csv", "sweep.csv.gz"]), st.sampled_from([{}, DEFAULTS]))
def test_what_is_written_reads_back_equal(tmp_path_factory, results, name, fields):
    path = tmp_path_factory.mktemp("written") / name
    rows = [(config, *result, row == 0) for row, (config, result) in enumerate(results.items())]
    write_replay(path, fields, rows, calls=6)
    sweep = read_replay(path)
    assert contents(sweep) == {config: Recorded(*result) for config, result in results.items()}
    assert (sweep.fields, sweep.baseline, sweep.calls) == (fields, 0, 6)


def test_text_that_looks_like_a_formula_stays_text(tmp_path):
    config = Candidate("=A1", {"a": "+1", "b": "-x", "c": "@y", "d": "\t=2", "e": -3})
    write_replay(tmp_path / "out.csv", {}, [(config, "ok", 1.0, False)])
    _, row = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert row[:6] == ["'=A1", "'+1", "'-x", "'@y", "'\t=2", "-3"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(save):
    path = save(SWEEP)
    with pytest.raises(ValueError):
        write_replay(path, {}, [(Candidate("a", {}), "ok", 1.0, False), (Candidate("b", {}), "ok")])
    with pytest.raises(UsageError, match="parameter named 'status'"):
        write_replay(path, {}, [(Candidate("a", {"status": 1}), "ok", 1.0, False)])
    with pytest.raises(UsageError, match="Cannot write"):
        write_replay(path.parent / "missing" / "out.csv", {}, [])
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text(encoding="utf-8") == SWEEP
