"""Draws an evaluation."""

import math
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

_PANELS_A_ROW = 3
_LOWER_IS_BETTER = ("rmse", "mae", "seconds")


def draw(models: Mapping[str, Mapping[str, float]], headings: Mapping[str, str], path: Path) -> None:
    """A panel for each measure, with a bar for each model and the best one marked."""
    rows = math.ceil(len(headings) / _PANELS_A_ROW)
    figure = Figure((12, rows * (0.9 + 0.3 * len(models))), layout="constrained")
    for n, (name, heading) in enumerate(headings.items(), 1):
        values = {label: metrics[name] for label, metrics in models.items() if name in metrics}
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
