"""The report's section on events. Its charts are narrow, so that they stand side by side or fill a phone's screen."""

from collections.abc import Sequence

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from windexp.report import event_words
from windexp.report.canvas import BLUE, GREY, INK, ORANGE, RED, TEMPLATES, data_uri, styled
from windexp.verification.events import EventScore

LEAST_BIN_WINDOWS = 20


def events_section(scores: Sequence[EventScore], labels: Sequence[str] = ()) -> Markup:
    """HTML that starts with its own heading, or nothing without events. `labels` are stamped on each chart."""
    if not scores:
        return Markup()
    with styled():
        events = [
            {
                "heading": event_words.heading(score.rule),
                "sentences": event_words.sentences(score),
                "reliability": data_uri(_reliability(score, labels)),
                "by_day": data_uri(_by_day(score, labels)),
            }
            for score in scores
        ]
    return Markup(TEMPLATES.get_template("events.html").render(events=events, least=LEAST_BIN_WINDOWS))


def _panel(labels: Sequence[str]) -> tuple[Figure, Axes]:
    figure = Figure((3.7, 3.5), dpi=180, layout="constrained")
    if labels:
        figure.suptitle(" · ".join(labels).upper(), x=0.99, ha="right", color=RED, size=9, weight="bold")
    return figure, figure.subplots()


def _reliability(score: EventScore, labels: Sequence[str]) -> Figure:
    figure, panel = _panel(labels)
    bins = [one for one in score.reliability if one.windows >= LEAST_BIN_WINDOWS]
    stated, happened = [100 * one.probability for one in bins], [100 * one.frequency for one in bins]
    panel.plot([0, 100], [0, 100], color=INK, linestyle="--", linewidth=1, label="perfect")
    panel.plot(stated, happened, color=BLUE, label="forecast")
    panel.scatter(stated, happened, [10 + 300 * one.windows / score.windows for one in bins], BLUE, zorder=3)
    panel.set(title="Do the probabilities hold?", xlabel="Stated probability (%)", ylabel="Happened (% of windows)")
    panel.legend(loc="upper left")
    return figure


def _by_day(score: EventScore, labels: Sequence[str]) -> Figure:
    figure, panel = _panel(labels)
    days = [one.day for one in score.by_day]
    for name, label, colour in (
        ("brier", "forecast", BLUE),
        ("raw", "raw", ORANGE),
        ("climatology", "climatology", GREY),
    ):
        if None not in (values := [getattr(one, name) for one in score.by_day]):
            panel.plot(days, values, "o-", color=colour, label=label)
    panel.set(title="How far ahead does it help?", xlabel="Day of the forecast", ylabel="Brier score (lower is better)")
    panel.set(xticks=days[:: len(days) // 8 + 1], ylim=(0, 1.25 * panel.get_ylim()[1]))
    panel.legend(loc="upper center", ncols=3, columnspacing=0.8, handlelength=1.2, handletextpad=0.4)
    return figure
