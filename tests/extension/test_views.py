import json
import math

from hypothesis import given
from hypothesis import strategies as st

from weightlint.ide.views import shade
from weightlint.ide.views.plots import Sample, bars, histogram, lines
from weightlint.serialize import plain


def test_shades_run_from_one_end_of_viridis_to_the_other():
    assert [shade(place) for place in (-1, 0, 0.5, 1, 2)] == ["#440154", "#440154", "#21918c", "#fde725", "#fde725"]


def test_bars_are_in_proportion_with_round_ticks():
    plot = bars("", [Sample("a", 25), Sample("b", 100)])
    assert [point.y for point in plot.series[0].points] == [0.25, 1]
    assert [(tick.at, tick.text) for tick in plot.y_ticks] == [(step / 5, str(step * 20)) for step in range(6)]


def test_a_lone_outlier_still_has_a_bar_on_a_log_scale():
    full, empty, lone = histogram("", [0, 1, 2, 3], [10**6, 0, 1], log=True, limit=2).series[0].points
    assert empty.y == 0 < lone.y < full.y
    assert (full.tone, lone.tone, lone.tip) == (None, "warning", "2 to 3: 1")


def test_lines_share_places_and_show_a_nan():
    first, second = lines("", {"q": [Sample("10", 1), Sample("2", 1)], "v": [Sample("10", math.nan)]}).series
    assert [point.key for point in first.points] == ["2", "10"]
    assert (second.points[0].x, second.points[0].y, second.points[0].tone) == (first.points[1].x, 1, "error")


@given(st.lists(st.floats()), st.booleans())
def test_any_values_stay_inside_the_plot(values, log):
    plot = bars("", [Sample(str(index), value) for index, value in enumerate(values)], log=log)
    assert all(0 <= point.y <= 1 for point in plot.series[0].points)
    assert all(0 <= tick.at <= 1 for tick in plot.y_ticks)
    json.dumps(plain(plot), allow_nan=False)
