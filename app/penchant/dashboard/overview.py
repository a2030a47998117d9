"""The first page: whether all is well, and what has been happening."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate
from typing import Literal, NamedTuple

from fastapi import APIRouter, Request, Response

from penchant.dashboard import charts
from penchant.dashboard.pages import Slow, page
from penchant.serving.service import Service
from penchant.store import tallies
from penchant.store.counts import counts
from penchant.store.tallies import DAY, HOUR, Tally
from penchant_models.registry import DEFAULT

Period = Literal["day", "month", "all"]
_PERIODS = {"day": "24 hours", "month": "30 days", "all": "All time"}
_MOST_BARS = 60
_EVENTS = ("event", "listed")

router = APIRouter()


class Traffic(NamedTuple):
    events: charts.Stacks
    lists: charts.Stacks
    event_count: int
    list_count: int
    click_rate: float | None  # clicks from lists, for each list that had items
    fallback_share: float | None
    median: float | None  # the bound in seconds that half of the lists kept
    slowest: float | None  # likewise of 99%


@router.get("")
def show_overview(request: Request, slow: Slow, period: Period | None = None) -> Response:
    service: Service = request.state.service
    db, found = service.deployment.db, service.vitals()
    state = {
        "vitals": found,
        "unloadable": service.engine.unloadable,
        "default": DEFAULT,
        "database": str(db),
    }
    if not found.database:
        return page(request, "overview", **state)
    days, now = tallies.since(db, DAY, -DAY), int(time.time())
    dated = [day.start for day in days if day.start >= 0] or [now // DAY * DAY]
    if period is None:
        newest = max((day.start for day in days if day.kind in _EVENTS), default=now)
        period = "all" if newest < now - 29 * DAY else "month" if min(dated) < now - 2 * DAY else "day"
    if period == "day":
        starts = range(now // HOUR * HOUR - 23 * HOUR, now + 1, HOUR)
        rows = tallies.since(db, HOUR, starts[0])
    elif period == "month":
        starts, rows = range(now // DAY * DAY - 29 * DAY, now + 1, DAY), days
    else:
        starts, rows = (
            range(min(dated), max(dated) + 1, DAY * ((max(dated) - min(dated)) // DAY // _MOST_BARS + 1)),
            days,
        )
    return page(
        request,
        "overview",
        **state,
        period=period,
        periods=_PERIODS,
        traffic=traffic(rows, starts),
        undated=sum(day.amount for day in days if day.start < 0),
        has={day.kind for day in days},
        stored=slow.latest("counts", partial(counts, db)),
        origin=str(request.base_url).rstrip("/"),
    )


def traffic(rows: Iterable[Tally], starts: range) -> Traffic:
    labels = [_label(start, starts) for start in starts]
    events, lists = ({label: Counter[str]() for label in labels} for _ in range(2))
    latencies, clicks = Counter[float](), 0
    for start, kind, name, amount in rows:
        if 0 <= (place := (start - starts.start) // starts.step) < len(labels):
            if kind == "latency":
                latencies[float(name)] += amount
            else:
                (events if kind in _EVENTS else lists)[labels[place]][name] += amount
                clicks += amount * ((kind, name) == ("listed", "click"))
    served = sum(lists.values(), Counter())
    filled = served["tailored"] + served["fallback"]
    return Traffic(
        charts.stacks(events),
        charts.stacks(lists, ["tailored", "fallback"]),
        sum(column.total() for column in events.values()),
        served.total(),
        clicks / filled if filled else None,
        served["fallback"] / filled if filled else None,
        *(_quantile(sorted(latencies.items()), share) for share in (0.5, 0.99)),
    )


def _label(start: int, starts: range) -> str:
    first, last = (datetime.fromtimestamp(t, UTC) for t in (start, min(start + starts.step, starts.stop) - 1))
    if starts.step == HOUR:
        return f"{first:%H:%M}"
    return f"{first.date()}" if first.date() == last.date() else f"{first.date()} to {last.date()}"


def _quantile(buckets: Sequence[tuple[float, int]], share: float) -> float | None:
    reached = list(accumulate(count for _, count in buckets))
    return next(
        (bound for (bound, _), count in zip(buckets, reached, strict=True) if count >= share * reached[-1]),
        None,
    )
