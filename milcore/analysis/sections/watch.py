"""A register over time: do the risks still hold, and how far is the follow-up?"""

from datetime import date

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Section, TableBlock
from milcore.analysis.figures.grid import GREY, OUTCOME_COLOURS, PanelGrid, guide, hover, line, markers
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.prospective import TOLERATED_UNFAMILIAR, Change, Prospective, latest_run
from milcore.analysis.sections.participants import needed_sizes
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.errors import MilcoreError
from milcore.stats.cusum import FALSE_ALARMS, HORIZON, Direction
from milcore.stats.estimate import wilson
from milcore.stats.triage import ZONES
from milcore.words import counted

_WATCH, _FOLLOW_UP = "The watch", "Follow-up"
_EXPECTED, _OBSERVED = OUTCOME_COLOURS
_SUMS: dict[Direction, tuple[str, str]] = {
    "up": ("Evidence that risks are too low", "#D55E00"),
    "down": ("Evidence that risks are too high", "#0072B2"),
}
_GROUPS, _SMALLEST_GROUP, _MOST_POINTS, _DATES_SHOWN = 12, 10, 600, 5
_LEVELS = {"Under 10%": 0.1, "10% to under 30%": 0.3, "30% to under 60%": 0.6, "60% or more": np.inf}
_METHOD = (
    "A risk-adjusted CUSUM in each direction (Steiner et al., 2000), for odds doubled or halved, on every "
    "case of the register in the order of its date, with the risk that it was given then. The limit is "
    f"simulated from those risks: were they right, it would be passed in {FALSE_ALARMS:.0%} of runs of "
    f"{HORIZON:,} independent cases. A sum starts again after a signal. Pending cases are passed over."
)
_VERIFICATION = (
    "Outcomes come sooner and more often for suspicious cases. While the share that is pending differs "
    "between these rows, the cases with an outcome are no fair sample, and the watch may mislead."
)


def watch(selected: Selected) -> Section:
    register = selected.dataset.register
    return watch_of(register) if register else Section(_WATCH, [])


def follow_up(selected: Selected) -> Section:
    register = selected.dataset.register
    return follow_up_of(register) if register else Section(_FOLLOW_UP, [])


def watch_of(register: Prospective) -> Section:
    """Unlike a `Selected`, a register needs no outcome yet."""
    caption = (
        "The register over time, in groups of consecutive cases with 95% intervals. In the CUSUM, a line "
        "that passes the dashed limit is a signal."
    )
    figure = FigureBlock("watch", caption, watch_figure(register), [_METHOD])
    blocks: list[Block] = [Answer("", verdict(register)), figure]
    if register.signals:
        rows = [(s.date, "Too low" if s.direction == "up" else "Too high", s.since) for s in register.signals]
        frame = pd.DataFrame(rows, columns=["Signal on", "The risks were", "Since about"])
        blocks.append(TableBlock("signals", "The signals.", frame, folded=True))
    return _of_register(Section(_WATCH, blocks), register)


def _of_register(section: Section, register: Prospective) -> Section:
    """Say that no selection narrows it, and what the Register page, which has none, must say of it."""
    simulated = "simulated" if register.simulated else None
    return section.about(selection="all cases", recalibration="as registered", data=simulated)


def verdict(register: Prospective) -> str:
    """Say in one sentence whether anything changed, and since when."""
    if run := latest_run(register.signals):
        cases = register.known.loc[run[0].first : run[-1].last]
        positive = register.study.manifest.label_names[1]
        text = (
            f"The risks {_period(run, register.known)} too {'low' if run[0].direction == 'up' else 'high'}: "
            f"{cases['label'].sum():,} of {counted(len(cases), 'case')} up to the last signal were "
            f"“{positive}”, where {cases['probability'].sum():,.0f} were expected"
        )
    elif len(register.known) > 0 and np.bincount(register.known["label"], minlength=2).min() < FEWEST_EVENTS:
        text = (
            f"It is too early to say that the risks hold: that takes at least {FEWEST_EVENTS} cases of each "
            "outcome"
        )
    elif len(register.known):
        text = (
            f"No change in calibration has been detected since {_day(register.known['date'].iloc[0])}, in "
            f"{counted(len(register.known), 'case')} with an outcome"
        )
    else:
        text = "No outcome is in yet, so the risks cannot be checked"
    if not (run := latest_run(register.unfamiliar_signals)):
        is_early = len(register.cases) < 2 * FEWEST_EVENTS
        return f"{text}." if is_early else f"{text}; unfamiliar images have not become common."
    share = (register.cases["unfamiliar"].loc[run[0].first : run[-1].last] > 0).mean()
    return f"{text}; the images {_period(run, register.cases)} often unfamiliar ({share:.0%} of cases)."


def _period(run: list[Change], cases: pd.DataFrame) -> str:
    """A change that lasts would signal again at its own pace, so one that has not for long is over."""
    pace = max(len(cases.loc[change.first : change.last]) for change in run)
    if len(cases.loc[run[-1].last + 1 :]) > 3 * pace:
        return f"from about {_day(run[0].since)} to {_day(run[-1].date)} were"
    return f"since about {_day(run[0].since)} have been"


def _day(text: str) -> str:
    day = date.fromisoformat(text)
    return f"{day.day} {day:%b %Y}"


def watch_figure(register: Prospective) -> go.Figure:
    """Every panel has the cases along x, in their order."""
    cases, chart = register.cases, register.chart
    ticks = np.unique(np.linspace(0, len(cases) - 1, _DATES_SHOWN + 2).astype(int)[1:-1]).tolist()
    x = {"range": [-1, len(cases)], "tickvals": ticks, "ticktext": [_day(cases["date"][t]) for t in ticks]}
    positive = register.study.manifest.label_names[1]
    titles = [f"Cases that were “{positive}”", "CUSUM"] * bool(chart) + ["Cases with an unfamiliar image"]
    grid = PanelGrid(titles, x=x, y={"tickformat": ".0%", "rangemode": "tozero"}, columns=1, height=130)
    ends, last = [-1, len(cases)], len(titles) - 1
    grid.add(last, guide(ends, [TOLERATED_UNFAMILIAR] * 2), _shares(cases, cases["unfamiliar"] > 0, GREY))
    if chart is None:
        return grid.figure()
    known = register.known
    groups = _groups(known)
    middles, expected = [np.mean(g.index) for g in groups], [g["probability"].mean() for g in groups]
    grid.add(
        0,
        line(middles, expected, _EXPECTED),
        markers(middles, expected, _EXPECTED, size=5),
        legend="Expected",
    )
    grid.add(0, _shares(known, known["label"] > 0, _OBSERVED), legend="Observed")
    grid.axis("y", 1)["tickformat"] = ".0f"
    grid.axis("y", 1)["tickvals"] = list(range(0, int(chart.limit) + 2, 2))
    grid.add(1, guide(ends, [chart.limit] * 2))
    for direction, (title, colour) in _SUMS.items():
        signals = [signal.at for signal in chart.signals if signal.direction == direction]
        places = np.union1d(np.linspace(0, len(known) - 1, _MOST_POINTS), signals).astype(int)
        places, sums = np.unique(places), chart.sums[direction]
        grid.add(1, line(known.index[places].to_numpy(), sums[places], colour, width=1.5), legend=title)
        if signals:
            dates = hover([f"Signal on {_day(day)}" for day in known["date"].iloc[signals]])
            grid.add(1, markers(known.index[signals].tolist(), sums[signals].tolist(), colour) | dates)
    return grid.figure()


def _groups(cases: pd.DataFrame) -> list[pd.DataFrame]:
    count = min(max(len(cases) // _SMALLEST_GROUP, 1), _GROUPS)
    return [cases.iloc[places] for places in np.array_split(np.arange(len(cases)), count)]


def _shares(cases: pd.DataFrame, counts: pd.Series, colour: str) -> dict[str, object]:
    groups = _groups(cases.assign(counts=counts))
    shares = [wilson(int(group["counts"].sum()), len(group)) for group in groups]
    texts = [
        f"{_day(group['date'].iloc[0])} to {_day(group['date'].iloc[-1])}: "
        f"{group['counts'].sum():,} of {len(group):,}"
        for group in groups
    ]
    return markers([np.mean(group.index) for group in groups], shares, colour, faint=0.6) | hover(texts)


def follow_up_of(register: Prospective) -> Section:
    cases, positive = register.cases, register.study.manifest.label_names[1]
    levels = pd.cut(cases["probability"], [0, *_LEVELS.values()], right=False, labels=list(_LEVELS))
    levels = levels.cat.add_categories("Hidden").fillna("Hidden")
    by_level = _counts(cases, levels.rename("Risk"), positive)
    caption = "Outcomes that are pending, at each level of risk."
    blocks: list[Block] = [
        Answer("", _progress(register)),
        TableBlock("pending-by-risk", caption, by_level, [_VERIFICATION]),
    ]
    if cases["zone"].any():
        zones = pd.Series(pd.Categorical(cases["zone"].where(cases["zone"] != ""), ZONES), name="Zone")
        caption = "Outcomes in each zone, by the thresholds of the day on which a case was scored."
        blocks.append(TableBlock("registered-zones", caption, _counts(cases, zones, positive)))
    return _of_register(Section(_FOLLOW_UP, blocks, ("10", "20a")), register)


def _counts(cases: pd.DataFrame, groups: pd.Series, positive: str) -> pd.DataFrame:
    return pd.DataFrame(
        {
            groups.name: str(name).capitalize(),
            "Registered": len(labels),
            "Pending": f"{(labels < 0).sum():,} ({(labels < 0).mean():.0%})",
            "With an outcome": (labels >= 0).sum(),
            f"Of which “{positive}”": (labels > 0).sum(),
        }
        for name, labels in cases["label"].groupby(groups, observed=True)
    )


def _progress(register: Prospective) -> str:
    known = len(register.known)
    verb = "has" if known == 1 else "have"
    text = f"Of {counted(len(register.cases), 'registered case')}, {known:,} {verb} an outcome."
    try:
        needs = _cases_needed(register)
    except MilcoreError:
        return f"{text} The number that a validation needs cannot be worked out yet."
    measure, needed = max(needs.items(), key=lambda need: need[1])
    share = "That reaches" if known >= needed else f"That is {100 * known // needed}% of"
    return f"{text} {share} the {needed:,} that a validation needs for a precise estimate of {measure}."


def _cases_needed(register: Prospective) -> dict[str, int]:
    """As the study's own report gives them, so that the aim stays put. A bare model has only the register."""
    if register.study.manifest.model_only:
        dataset = PredictionSet.from_register(register)
    else:
        dataset = PredictionSet.from_study(register.study)
    selected = Selected(dataset, Selection(scores=()))
    return needed_sizes(selected.first, act_at=selected.act_at)
