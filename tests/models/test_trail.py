from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant_models import trail
from penchant_models.tallies import Tally
from tests.support.arrays import events_of

ITEMS = np.arange(6, dtype=np.int32)
clicks = st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 9))


@given(st.lists(st.tuples(st.sampled_from([0, 1, 16, 32, 2**31 - 1]), st.integers(-9, 9))))
def test_a_tally_adds_up_each_key(entries):
    keys, values = np.array(entries, np.int32).reshape(-1, 2).T.copy()
    wanted = np.array([32, 5, 2**31 - 1, 0, 32])
    found = Tally.of(keys, values.astype(np.float32)[:, None]).pick(wanted)
    assert found[:, 0].tolist() == [values[keys == key].sum() for key in wanted]


def around(made, item):
    return made.around(ITEMS[[item]], np.ones((1, 1), np.float32), np.array([99], np.int32)).pick(ITEMS)


def counted(rows, item):
    runs, shares = defaultdict(list), np.zeros((len(ITEMS), 2))
    for user, other, _ in rows:
        runs[user].append(other)
    places = [(run, n) for run in runs.values() for n, other in enumerate(run) if other == item]
    for run, n in places:
        for side, near in enumerate((run[n + 1 :], run[:n][::-1])):
            for step, other in enumerate(near[:4], 1):
                shares[other, side] += 1 / step / (len(places) + 3)
    return shares


@given(st.lists(st.lists(clicks, max_size=9), max_size=9), st.sampled_from([3, 8, 100]), st.integers(0, 5))
def test_the_trail_is_the_newest_clicks_however_late_and_in_whatever_batches_they_come(batches, length, item):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(trail, "LENGTH", length)
        made, arrived = trail.Trail(), []
        for batch in batches:
            made.add(events_of([(user, other, "click", None, time) for user, other, time in batch]))
            arrived += batch
            newest = sorted(arrived, key=lambda row: row[2])[-length:]
            np.testing.assert_allclose(around(made, item), counted(newest, item), atol=1e-5)


def test_heat_fades_with_later_clicks_and_not_with_time():
    made = trail.Trail()
    made.add(events_of([(0, 0), (1, 0), *[(2, 1, "click", None, 1e9)] * 20]))
    heat, since = made.heat(np.array([0, 1, 7]))
    np.testing.assert_allclose(heat[0], 2 ** (-20 / trail.SPANS) + 2 ** (-21 / trail.SPANS), rtol=1e-5)
    assert (since.tolist(), heat[2].any()) == ([20, 0, 22], False)
