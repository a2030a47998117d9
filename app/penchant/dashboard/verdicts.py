"""Says what a lift means, in words for someone who runs a shop and not a laboratory."""

from typing import Literal, NamedTuple

from penchant.records.scenarios import Lift

_LEAST_REACH = 0.1
_WIDEST_SHARES = 4  # a wider interval says more in plain amounts


class Verdict(NamedTuple):
    tone: Literal["good", "bad", "open"]
    headline: str
    detail: str
    marks: tuple[float, float, float] | None = None  # low, estimate and high, on a scale with 0 at 50 of 100


def verdict(lift: Lift, measure: str, control: str) -> Verdict:
    if lift.p_value is None:
        return Verdict("open", "Too early to tell", f"It takes more users, and some {measure}.")
    if (
        lift.estimate is not None
        and lift.low is not None
        and lift.high is not None
        and lift.high - lift.low < _WIDEST_SHARES
    ):
        low, estimate, high = lift.low, lift.estimate, lift.high
        form, reach = ".1%" if high - low < _LEAST_REACH else ".0%", _LEAST_REACH
    else:
        low, estimate, high = lift.difference.low or 0, lift.difference.estimate, lift.difference.high or 0
        form, reach = ",.2f" if high - low > 0.05 else ",.4f", 0
    less = "less" if measure == "revenue" else "fewer"

    def amount(value: float) -> str:
        return f"{abs(value):{form}} {'more' if value >= 0 else less}"

    reach = 1.1 * max(reach, -low, high) or 1
    marks = (50 + 50 * low / reach, 50 + 50 * estimate / reach, 50 + 50 * high / reach)
    bounds = f"between {amount(low)} and {amount(high)}"
    if not lift.significant:
        return Verdict(
            "open",
            "No clear difference yet",
            f"Beside “{control}”, it could be anything {bounds} {measure} per user.",
            marks,
        )
    return Verdict(
        "good" if estimate > 0 else "bad",
        f"About {amount(estimate)} {measure} per user",
        f"Beside “{control}”, the true figure is likely {bounds}. That is hardly chance.",
        marks,
    )
