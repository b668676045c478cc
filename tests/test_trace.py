import contextlib
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.analysis.samples.evidence import observe
from exporter.analysis.samples.sample import Sample
from exporter.errors import UserError
from exporter.trace import reading as trace
from exporter.trace.reading import read_trace
from exporter.trace.writing import TraceWriter

FORMAT_1 = Path(__file__).parent / "data" / "trace-format-1.csv"
HEADER = "time_usec,quota_usec,period_usec,usage_usec,nr_periods,nr_throttled,throttled_usec\n"
PLAIN = HEADER + "0,30000,100000,5,1,0,0\n10000,max,100000,9000,2,1,70\n"
SAMPLES = [Sample(0, 30000, 100000, 5, 1, 0, 0), Sample(10000, None, 100000, 9000, 2, 1, 70)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "trace.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trace(path).samples

    return read


def written(samples, **comments):
    out = io.StringIO()
    TraceWriter(out, comments).write(samples)
    return out.getvalue()


def test_format_1_opens_and_is_what_we_write():
    samples, comments = read_trace(FORMAT_1)
    own, pod = (30000, 100000, 447007, 21, 12, 1535100, 1535150), (40000, 449000, 21, 1, 900)
    assert samples[1] == Sample(10219, *own, *pod, cpus=2)
    assert samples[2] == Sample(20400, None, 100000, 457100, 21, 12, 1535100, cpus=2)
    assert comments == {"namespace": "shop", "pod": "web-0"}
    assert written(samples, **comments) == FORMAT_1.read_text()


def test_absent_columns_are_not_written():
    assert written(SAMPLES) == "# throttlescope trace 1\n" + PLAIN


def test_a_line_break_in_a_comment_stays_in_the_comment(read):
    assert read(written(SAMPLES, cgroup="/odd\nname")) == SAMPLES


def by_row(change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in PLAIN.splitlines())


FORMS = {
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + PLAIN,
    "mark before a comment": "\ufeff# note\n" + PLAIN,
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", " , "),
    "capitals": PLAIN.upper(),
    "reordered": by_row(reversed),
    "extra columns": by_row(lambda cells: ['"a, note"', *cells, "more"]),
    "quoted": by_row(lambda cells: [f'"{cell}"' for cell in cells]),
    "trailing separators": by_row(lambda cells: [*cells, "", ""]),
    "empty rows": "\n" + PLAIN.replace("\n", "\n\n,,,,,,\n"),
    "comments": '"# saved, by a spreadsheet",,\n' + PLAIN.replace("\n", "\n# note\n"),
    "UTF-16, as PowerShell writes it": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big end first": ("\ufeff" + PLAIN).encode("utf-16-be"),
    "a title": "Trace of web, Monday;;\n\n" + PLAIN,
    "a title that names a column": "usage_usec of web\n# note\n" + PLAIN,
    "sep=;": "sep=;\n" + PLAIN.replace(",", ";"),
    "a row that is commented out": PLAIN + "#20000,max,100000,1,2,1,70\n#note, of mine\n",
    "no last line break": PLAIN.rstrip(),
    "cgroup v1's word for no quota": PLAIN.replace("max", "-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_reads_the_same_however_it_was_saved(read, form):
    assert read(FORMS[form]) == SAMPLES


def test_a_wrapped_count_is_not_backwards(read):
    samples = read(HEADER + "0,1000,1000,0,2147483647,0,0\n10000,1000,1000,0,-2147483639,0,0\n")
    assert observe(samples).totals.periods == 10


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "is empty: line 1"),
        ("# only a comment\n", "is empty"),
        (HEADER, "fewer than two samples under its header on line 1"),
        (PLAIN + "20000,max,1000", "line 4: the row is cut short, with 3 of 7"),
        (PLAIN + "20000,max,100000,9000,2,1,7", "line 4: throttled_usec goes backwards, from 70 to 7"),
        (PLAIN + "\n9999,max,100000,9000,2,1,70\n", "line 5: time_usec goes backwards"),
        (PLAIN + "20000,max,100000,10,2,1,70\n", "line 4: usage_usec goes backwards"),
        (PLAIN + "20000,max,100000,9000,1,1,70\n", "line 4: nr_periods goes backwards"),
        (PLAIN + "20000,max,100000,9,000,2,1,70\n", "line 4: the row has 8 values"),
        (PLAIN.replace("9000", "9.000"), "line 3: usage_usec is '9.000', not a whole number"),
        (PLAIN.replace("9000", "9.00E+03"), "a spreadsheet drops digits"),
        (PLAIN.replace("9000", ""), "line 3: usage_usec is ''"),
        (PLAIN.replace("30000", "0"), "line 2: quota_usec cannot be 0"),
        (PLAIN.replace("100000", "100"), "line 2: period_usec is 100"),
        (PLAIN.replace("usage_usec", "usage"), "line 1: the header lacks usage_usec"),
        (HEADER.replace("\n", ",Time_Usec\n"), "has time_usec twice"),
        ("# throttlescope trace 2\n" + PLAIN, "format 2 is newer"),
        (PLAIN.replace("10000,max", "#N/A,max"), "line 3: time_usec is '#N/A'"),
        (PLAIN.replace("10000,max", "#WERT!,#WERT!").replace(",", ";"), "line 3: time_usec is '#WERT!'"),
        (PLAIN + "########,30000,100000,9000,2,1,70\n", "line 4: time_usec is '########'"),
        ("a,b\n1,2\n", "line 1: the header lacks time_usec"),
        (b"\x1f\x8b\x08\x00\x00\x00\x00\x00", "line 1: this is not a row of text"),
        pytest.param("x" * 100_000, "line 1: this is not a row of text", id="endless line"),
    ],
)
def test_names_the_line_and_the_fault(read, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(content)


def test_names_the_limits(read, monkeypatch):
    monkeypatch.setattr(trace, "MAX_SAMPLES", 2)
    monkeypatch.setattr(trace, "MAX_BYTES", 2**20)
    assert read(PLAIN) == SAMPLES
    with pytest.raises(UserError, match="more than 2 samples, which is the limit"):
        read(PLAIN + "20000,max,100000,9000,2,1,70\n")
    with pytest.raises(UserError, match="larger than 1 MiB, which is the limit"):
        read(PLAIN + f"# {'x' * 1000}\n" * 1100)


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_what_is_not_a_file_is_an_error(tmp_path, name):
    with pytest.raises(UserError, match="Cannot read"):
        read_trace(tmp_path / name)


@given(
    st.integers(0, FORMAT_1.stat().st_size),
    st.integers(0, 12),
    st.binary(max_size=12) | st.text('0-.,;"#\r\n x', max_size=6),
)
def test_a_damaged_trace_is_refused_or_still_in_order(read, at, length, damage):
    content = FORMAT_1.read_bytes()
    damage = damage.encode() if isinstance(damage, str) else damage
    with contextlib.suppress(UserError):
        times = [sample.time_usec for sample in read(content[:at] + damage + content[at + length :])]
        assert times == sorted(times)
