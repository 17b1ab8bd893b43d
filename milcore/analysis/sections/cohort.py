"""Who is in the data?"""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Section, TableBlock
from milcore.analysis.characteristics import characteristics
from milcore.analysis.figures.grid import OUTCOME_COLOURS, PanelGrid, safe, translucent
from milcore.analysis.measures import Quantity
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.sections import shortcuts
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored, natural_order
from milcore.mil.splits import OTHER_CENTRES, centre_groups
from milcore.stats.estimate import Estimate, wilson
from milcore.words import counted, in_words, shortened


def cohort(selected: Selected) -> Section:
    dataset, cases = selected.dataset, selected.cases
    blocks: list[Block] = [Answer("", count_sentence(selected)), *shortcuts.warning(selected)]
    if (sizes := bag_sizes(cases)) is not None and np.ptp(sizes):
        caption = (
            "Images per case, by centre and outcome. Boxes span the middle half. Centres with under 5% of "
            "the patients are merged."
        )
        blocks.append(FigureBlock("images-per-case", caption, bag_size_figure(cases, dataset.label_names)))
    counts = selected.cached(counts_table, cases, dataset.label_names)
    blocks.append(TableBlock("cohort", "Cases by centre and outcome, with Wilson's 95% intervals.", counts))
    described = selected.cached(characteristics, dataset, cases)
    items: tuple[str, ...] = ("20a", "21")
    if not described.frame.empty:
        blocks, items = [*blocks, described], ("20a", "20b", "21")
    return Section("Cohort", blocks, items).about(positive=None, recalibration="none")


def bag_sizes(series: Scored) -> np.ndarray | None:
    """Only a study knows them."""
    return series.rows[BAG_SIZE].astype(int).to_numpy() if BAG_SIZE in series.rows else None


def count_sentence(selected: Selected) -> str:
    dataset, cases = selected.dataset, selected.cases
    sample, centres = cases.sample, cases.rows["center"][cases.rows["center"] != ""].nunique()
    negative, positive = dataset.label_names
    kind = "simulated case" if dataset.simulated else "case"
    place = f" at {counted(centres, 'centre')}" if centres else ""
    counts = [
        f"{sample.events:,} with the outcome “{positive}”",
        f"{sample.n - sample.events:,} with “{negative}”",
    ]
    if dataset.outcome.has_many:
        counts = [f"{count:,} “{name}”" for name, count in cases.class_counts.items()]
    return (
        f"{counted(sample.n, kind)} of {counted(sample.patient_count, 'patient')}{place}: {in_words(counts)}."
    )


def counts_table(series: Scored, label_names: tuple[str, str]) -> pd.DataFrame:
    """A row for each centre, and one for all."""
    positive, classes = label_names[1], series.outcome.classes if series.outcome.has_many else label_names
    centres = series.by("center")
    rows = []
    for name, part in [*(centres.items() if len(centres) > 1 else ()), ("All centres", series)]:
        sample, sizes = part.sample, bag_sizes(part)
        share = wilson(sample.events, sample.n)
        row = {
            "Centre": name,
            "Patients": sample.patient_count,
            "Cases": sample.n,
            **{f"Cases: {title}": np.sum(part.codes == code) for code, title in enumerate(classes)},
            f"Share {positive}": Quantity(share, 0, percent=True),
        }
        if sizes is not None:
            median = float(np.median(sizes))
            spread = Quantity(Estimate(median, sizes.min(), sizes.max()), 1 if median % 1 else 0)
            row |= {"Images": sizes.sum(), "Per case: median (range)": spread}
        rows.append(row)
    return pd.DataFrame(rows)


def bag_size_figure(series: Scored, label_names: tuple[str, str]) -> go.Figure:
    """Centres with under 5% of the patients are merged, as in the paper."""
    rows = series.rows
    centres = centre_groups(rows) if rows["center"].ne("").any() else rows["center"].replace("", "All cases")
    counts = centres.value_counts()
    order = sorted(natural_order(counts.index), key=lambda name: (name == OTHER_CENTRES, -counts[name]))
    ticks = {
        "tickvals": list(range(len(order))),
        "ticktext": [f"{safe(shortened(c, max(100 // len(order), 10)))}<br>n = {counts[c]:,}" for c in order],
    }
    y = {"title": "Images per case", "rangemode": "tozero"}
    grid = PanelGrid([""], x=ticks | {"showgrid": False}, y=y, columns=1, height=240)
    grid.layout |= {"boxmode": "group", "boxgap": 0.35, "boxgroupgap": 0.15}
    places = centres.map({name: place for place, name in enumerate(order)})
    for outcome, (name, colour) in enumerate(zip(label_names, OUTCOME_COLOURS, strict=True)):
        chosen = rows["label"] == outcome
        box = {
            "type": "box",
            "x": places[chosen].to_numpy(),
            "y": rows[BAG_SIZE][chosen].astype(int).to_numpy(),
            "marker": {"color": colour, "size": 4},
            "line": {"width": 1.5},
            "fillcolor": translucent(colour, 0.35),
            "hoverinfo": "y",
        }
        grid.add(0, box, legend=name)
    return grid.figure()
