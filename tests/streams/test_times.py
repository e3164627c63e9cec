from datetime import datetime

import pyarrow as pa
import pytest

from windshift.streams.times import column_seconds, is_dated, style_of, time_seconds, written

NOON = 1_701_011_200


@pytest.mark.parametrize("ticks", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("form", [int, float, str])
def test_an_epoch_time_in_any_unit_is_a_date(ticks, form):
    time = form(NOON * ticks)
    style = style_of(time)
    assert is_dated(style)
    assert time_seconds(time, style) == time_seconds(time, "local") == NOON
    assert column_seconds(pa.array([time])).tolist() == [NOON]
    assert written(float(NOON), style) == NOON * ticks


def test_a_counter_that_passes_through_the_epoch_times_is_left_alone():
    counter = [5, NOON * 1000, NOON * 10_000]
    assert not is_dated(style_of(counter[0]))
    assert column_seconds(pa.array(counter)).tolist() == counter
    assert time_seconds(counter[1], "number") == counter[1]


def test_a_date_in_a_stream_of_milliseconds():
    assert time_seconds(datetime(1970, 1, 2), "ms") == 86_400
    assert written(time_seconds(NOON * 1000 + 123, "ms"), "ms") == NOON * 1000 + 123
