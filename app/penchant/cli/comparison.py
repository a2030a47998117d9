"""Shows an evaluation, as a table or a picture."""

import json
import math
from collections.abc import Mapping
from pathlib import Path

from penchant.cli.common import print_table
from penchant.training.judging import Result

_HEADINGS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "rating_auc": "rating AUC",
    "auc": "AUC",
    "hit_rate": "hit rate@{k}",
    "ndcg": "NDCG@{k}",
    "recall": "recall@{k}",
    "coverage": "coverage",
    "seconds": "seconds",
}
_LOWER_IS_BETTER = ("rmse", "mae", "seconds")
_PANELS_A_ROW = 3


def print_results(results: Mapping[str, Result], k: int, *, tuned: bool) -> None:
    """After the table come failures, and the commands that train with the tuned parameters."""
    if headings := _headings(results, k):
        measured = {label: result.metrics for label, result in results.items() if result.metrics}
        rows = [
            [label, *(_cell(name, found.get(name)) for name in headings)] for label, found in measured.items()
        ]
        print_table([["model", *headings.values()], *rows])
    for label, result in results.items():
        if result.error:
            print(f"{label}: {result.error}")
        elif tuned:
            print(f"penchant train {result.model}", *(_flag(*param) for param in result.params.items()))


def draw(results: Mapping[str, Result], k: int, path: Path) -> None:
    """A panel for each measure, with a bar for each model and the best one marked."""
    from matplotlib.figure import Figure

    headings = _headings(results, k)
    rows = math.ceil(len(headings) / _PANELS_A_ROW)
    figure = Figure((12, rows * (0.9 + 0.3 * len(results))), layout="constrained")
    for n, (name, heading) in enumerate(headings.items(), 1):
        values = {label: result.metrics[name] for label, result in results.items() if name in result.metrics}
        lower = name in _LOWER_IS_BETTER
        best = (min if lower else max)(values.values())
        panel = figure.add_subplot(rows, _PANELS_A_ROW, n)
        colours = ["#1d6fb8" if value == best else "#a9b8c6" for value in values.values()]
        panel.bar_label(panel.barh(list(values), list(values.values()), color=colours), fmt="%.3f", padding=3)
        panel.set_title(f"{heading} ({'lower' if lower else 'higher'} is better)", loc="left", fontsize=11)
        panel.invert_yaxis()
        panel.margins(x=0.2)
        panel.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def _headings(results: Mapping[str, Result], k: int) -> dict[str, str]:
    measured = {name for result in results.values() for name in result.metrics}
    return {name: heading.format(k=k) for name, heading in _HEADINGS.items() if name in measured}


def _cell(name: str, value: float | None) -> str:
    return "" if value is None else f"{value:.{1 if name == 'seconds' else 4}f}"


def _flag(name: str, value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else json.dumps(value).strip('"')
    return f"--param {name}={text}"
