import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from exporter.cgroup import parse

counts = st.integers(0, 2**31 - 1)
times = st.integers(0, 2**52)


@given(times, counts, counts, times, st.randoms())
def test_keys_are_found_in_any_order_among_unknown_ones(usage, periods, throttled_periods, throttled, random):
    lines = [
        f"usage_usec {usage}",
        f"nr_periods {periods}",
        f"nr_throttled {throttled_periods}",
        f"throttled_usec {throttled}",
        "core_sched.force_idle_usec 3",
    ]
    random.shuffle(lines)
    expected = (usage / 1e6, periods, throttled_periods, throttled / 1e6)
    assert parse.counters_v2("\n".join(lines).encode()) == expected


def test_a_count_that_the_kernel_prints_as_negative():
    text = b"usage_usec 1\nnr_periods -2147483648\nnr_throttled -1\nthrottled_usec 0\n"
    assert parse.counters_v2(text)[1:3] == (2**31, 2**32 - 1)


@pytest.mark.parametrize(
    ("texts", "cores"),
    [
        ([b"max 100000\n"], None),
        ([b"25000 50000\n"], 0.5),
        ([b"-1\n", b"100000\n"], None),
        ([b"150000\n", b"100000\n"], 1.5),
    ],
)
def test_quota(texts, cores):
    quota = parse.quota(*texts)
    assert (quota and quota.cores) == cores


@pytest.mark.parametrize(("text", "count"), [(b"0-3,8,10-11\n", 7), (b"5\n", 1), (b"\n", None)])
def test_cpu_list(text, count):
    assert parse.cpu_count(text) == count


@pytest.mark.parametrize(
    ("parser", "text"),
    [
        (parse.counters_v2, b""),
        (parse.counters_v2, b"usage_usec"),
        (parse.counters_v2, b"usage_usec -1"),
        (parse.counters_v2, b"usage_usec 1\nnr_periods 2\n"),
        (parse.quota, b""),
        (parse.quota, b"1000 0"),
        (parse.pressure_seconds, b"full total=3"),
        (parse.cpu_count, b"3-1"),
    ],
)
def test_what_cannot_be_trusted_is_refused(parser, text):
    with pytest.raises(ValueError):  # noqa: PT011
        parser(text)


words = st.sampled_from(
    [
        b"usage_usec",
        b"nr_periods",
        b"nr_throttled",
        b"throttled_usec",
        b"some",
        b"total=",
        b"max",
        b"-",
        b"9" * 400,
    ]
)
garbage = st.lists(words | st.binary(max_size=4) | st.integers().map(lambda n: b"%d" % n)).map(b" ".join)


@given(garbage)
def test_garbage_gives_a_value_error_or_figures_that_are_not_negative(text):
    for parser in (parse.counters_v2, parse.quota, parse.pressure_seconds, parse.local_throttled_seconds):
        with contextlib.suppress(ValueError):
            result = parser(text) or 0
            assert all(0 <= figure < 2**64 for figure in (result if isinstance(result, tuple) else [result]))
