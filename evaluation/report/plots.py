"""The report's plots, as images that the page holds within itself."""

import base64
import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from evaluation.report.calls import LENGTHS_SECONDS
from evaluation.report.records import Length
from evaluation.statistics import Bin

_STYLES = {
    "single": ("Single snippet", "#b45309", ":^"),
    "majority": ("Majority vote", "#6b7280", "--s"),
    "summed": ("Summed votes", "#1d4ed8", "-o"),
}


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure((5.2, 3.4), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return axes


def _data_url(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(image := io.BytesIO(), format="png", dpi=160, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def accuracy_plot(lengths: list[Length]) -> str:
    axes = _axes("Seconds of speech", "Named rightly")
    for method, (label, colour, style) in _STYLES.items():
        values = [getattr(row, method).value for row in lengths]
        axes.plot(LENGTHS_SECONDS, values, style, color=colour, label=label, clip_on=False)
    lows, highs = [row.summed.low for row in lengths], [row.summed.high for row in lengths]
    axes.fill_between(LENGTHS_SECONDS, lows, highs, color=_STYLES["summed"][1], alpha=0.1, lw=0)
    axes.set(xticks=LENGTHS_SECONDS, ylim=(None, 1))
    axes.legend(frameon=False, loc="lower right")
    return _data_url(axes)


def reliability_plot(bins: list[Bin]) -> str:
    axes = _axes("Stated confidence", "Share that were right")
    stated, right, calls = np.array([[b.confidence, b.accuracy, b.calls] for b in bins]).T
    axes.plot([0, 1], [0, 1], "--", color="#6b7280", label="Perfectly honest")
    axes.scatter(stated, right, 12 + 300 * calls / calls.sum(), "#1d4ed8", label="Final results")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="upper left", markerscale=0.5)
    return _data_url(axes)
