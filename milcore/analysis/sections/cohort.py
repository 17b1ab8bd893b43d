"""Who is in the data, and does something other than the images give their outcome away?"""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from milcore.analysis.blocks import Answer, Block, FigureBlock, Note, Section, TableBlock
from milcore.analysis.characteristics import characteristics
from milcore.analysis.figures.grid import OUTCOME_COLOURS, PanelGrid, safe, translucent
from milcore.analysis.measures import Quantity
from milcore.analysis.prediction_set import BAG_SIZE
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored, natural_order
from milcore.analysis.verdict import FEWEST_EVENTS
from milcore.mil.splits import OTHER_CENTRES, centre_groups
from milcore.stats import delong
from milcore.stats.estimate import LEVEL, Estimate, normal_quantile, wilson
from milcore.stats.recalibration import patient_folds
from milcore.stats.sample import Sample
from milcore.words import counted, in_words, shortened

WORTH_A_WARNING = 0.6
"""A weaker link than this AUROC can be certain in a large cohort, and still explain little."""
FOUND, _NOT_FOUND = "A shortcut", "No clear shortcut"


def cohort(selected: Selected) -> Section:
    dataset, cases = selected.dataset, selected.cases
    blocks: list[Block] = [Answer("", count_sentence(selected))]
    if dataset.study:
        caption = (
            "Images per case, by centre and outcome. Boxes span the middle half. Centres with under 5% of "
            "the patients are merged."
        )
        blocks.append(FigureBlock("images-per-case", caption, bag_size_figure(cases, dataset.label_names)))
    counts = selected.cached(counts_table, cases, dataset.label_names)
    blocks.append(TableBlock("cohort", "Cases by centre and outcome, with Wilson's 95% intervals.", counts))
    described = selected.cached(characteristics, dataset, cases)
    if described.frame.empty:
        return Section("Cohort", blocks, ("20a", "21"))
    return Section("Cohort", [*blocks, described], ("20a", "20b", "21"))


def bag_sizes(series: Scored) -> np.ndarray | None:
    """Only a study knows them."""
    return series.rows[BAG_SIZE].astype(int).to_numpy() if BAG_SIZE in series.rows else None


def count_sentence(selected: Selected) -> str:
    dataset, cases = selected.dataset, selected.cases
    sample, centres = cases.sample, cases.rows["center"][cases.rows["center"] != ""].nunique()
    negative, positive = dataset.label_names
    kind = "simulated case" if dataset.simulated else "case"
    place = f" at {counted(centres, 'centre')}" if centres else ""
    return (
        f"{counted(sample.n, kind)} of {counted(sample.patient_count, 'patient')}{place}: {sample.events:,} "
        f"with the outcome “{positive}” and {sample.n - sample.events:,} with “{negative}”."
    )


def counts_table(series: Scored, label_names: tuple[str, str]) -> pd.DataFrame:
    """A row for each centre, and one for all."""
    negative, positive = label_names
    centres = series.by("center")
    rows = []
    for name, part in [*(centres.items() if len(centres) > 1 else ()), ("All centres", series)]:
        sample, sizes = part.sample, bag_sizes(part)
        share = wilson(sample.events, sample.n)
        row = {
            "Centre": name,
            "Patients": sample.patient_count,
            "Cases": sample.n,
            f"Cases: {negative}": sample.n - sample.events,
            f"Cases: {positive}": sample.events,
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


def shortcuts(selected: Selected) -> Section:
    checks = selected.cached(check_shortcuts, selected.cases)
    if found := [f"“{name}”" for name, *_, reading in checks.to_numpy() if reading == FOUND]:
        answer = f"With no look at any image, the outcome can be guessed from {in_words(found)}."
    elif checks["Reading"].eq(_NOT_FOUND).any():
        answer = "The checks find no shortcut to the outcome."
    else:
        answer = "These cases are too few or too alike to check for shortcuts."
    blocks: list[Block] = [Answer("", answer)]
    if found:
        advice = (
            "A model can learn such a shortcut, and then fail where it does not hold. Compare the model's "
            "AUROC with the shortcut's, and see whether it holds among cases that are alike in this."
        )
        blocks.append(Note(advice, warns=True))
    if not checks.empty:
        caption = (
            "How well the outcome can be guessed with no look at any image (0.5 is chance), with DeLong's "
            "95% intervals."
        )
        notes = [f"Centres with under {FEWEST_EVENTS} cases of an outcome are not checked alone."]
        held_out = (
            "Each case gets its centre's event rate among other patients. Alike centres fall below 0.5."
        )
        blocks.append(TableBlock("shortcuts", caption, checks, notes, meanings={"Centre": held_out}))
    return Section("Shortcut check", blocks)


def check_shortcuts(series: Scored) -> pd.DataFrame:
    """Measure how well the centre, or the number of images, predicts the outcome with no look at any image.

    The number of images is also checked inside each centre that has enough cases, where it varies.
    """
    centres = series.by("center")
    samples, places = {}, {"": series}
    if len(centres) > 1:
        samples["Centre"] = _scored(series, _centre_rates(series))
        large = {name: part for name, part in centres.items() if part.sample.rarer_outcome >= FEWEST_EVENTS}
        places |= {f", in {name}": part for name, part in large.items()}
    for place, part in places.items():
        if (sizes := bag_sizes(part)) is not None and np.ptp(sizes) > 0:
            # Fewer images can give the outcome away as surely as more, so the name states the direction.
            more, fewer = _scored(part, sizes / sizes.max()), _scored(part, 1 - sizes / sizes.max())
            falls = (delong.auroc(fewer).estimate or 0) > 0.5
            samples[f"{'Fewer' if falls else 'More'} images{place}"] = fewer if falls else more
    rows = [(name, sample.n, *_judge(sample, checks=len(samples))) for name, sample in samples.items()]
    return pd.DataFrame(rows, columns=["Guessing the outcome from", "Cases", "AUROC", "Reading"])


def _scored(series: Scored, scores: np.ndarray) -> Sample:
    return Sample.of(series.rows["label"], scores, patients=pd.factorize(series.rows["patient"])[0])


def _judge(sample: Sample, *, checks: int) -> tuple[Quantity, str]:
    auroc = delong.auroc(sample)
    if auroc.estimate is None or sample.rarer_outcome < FEWEST_EVENTS:
        return Quantity(auroc), "Too few cases to tell"
    # Bonferroni's margin, or a cohort of many centres would often raise a false alarm.
    margin = normal_quantile(1 - (1 - LEVEL) / checks) * (auroc.se or 0)
    found = auroc.estimate >= WORTH_A_WARNING and auroc.estimate - margin > 0.5
    return Quantity(auroc), FOUND if found else _NOT_FOUND


def _centre_rates(series: Scored) -> np.ndarray:
    """Each case gets its centre's event rate among other patients; its own outcome would flatter the rate."""
    centres, labels = pd.factorize(series.rows["center"])[0], series.rows["label"].to_numpy()
    folds, rates = patient_folds(series.sample), np.zeros(len(labels))
    for fold in np.unique(folds):
        others = folds != fold
        events, cases = (np.bincount(centres, weights * others) for weights in (labels, np.ones(len(labels))))
        # One imagined case at the overall rate keeps a centre of one patient defined.
        rates[~others] = ((events + labels.mean()) / (cases + 1))[centres[~others]]
    return rates
