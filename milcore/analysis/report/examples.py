"""The figure of example cases, as Figure 3 of Geysels et al. A fixed rule picks them, so none can flatter."""

from dataclasses import dataclass
from io import BytesIO
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from milcore.analysis.blocks import About
from milcore.analysis.percent import format_risk
from milcore.analysis.report.contents import printable
from milcore.analysis.report.drawing import DOTS_PER_INCH, POINTS, WIDTH, add_stamp, house_style
from milcore.analysis.selected import Selected
from milcore.analysis.series import Scored
from milcore.errors import MilcoreError
from milcore.imaging import Frame
from milcore.imaging.preprocessing import crop_box
from milcore.imaging.surround import black_out
from milcore.mil.finder import Found
from milcore.mil.methods import method_title
from milcore.outcome import CLASS
from milcore.stats.classification import is_positive
from milcore.study import ImageLibrary, Study
from milcore.study.images import shown_frame
from milcore.words import counted, shortened

MOST_IMAGES = 4
_CELLS = {
    "True positive": (1, True),
    "False negative": (1, False),
    "False positive": (0, True),
    "True negative": (0, False),
}
_REGION_STYLE: dict[str, Any] = {"colors": "#4fe0f0", "linewidths": 1.1, "linestyles": "dashed"}
"""As in the viewer."""
_ROW_INCHES = 1.9


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure that holds scans. No section has one, so that no page or supplement does."""

    kind: ClassVar = "Figure"
    notes: ClassVar[tuple[str, ...]] = ()
    about: ClassVar[About] = {}
    name: str
    caption: str
    png: bytes


@dataclass(frozen=True)
class _Panel:
    frame: Frame
    label: str
    found: Found | None


def example_cases(series: Scored, sizes: pd.Series) -> dict[str, pd.Series]:
    """Pick from each cell of the confusion matrix the case of median risk, the lower of two.

    Only a case with several images shows attention, so a cell that has such cases offers no other.
    """
    rows = series.rows.assign(threshold=series.thresholds).sort_values(["probability", "id"])
    called, cases = is_positive(rows["probability"], rows["threshold"].to_numpy()), {}
    for name, (label, call) in _CELLS.items():
        cell = rows[(rows["label"] == label) & (called == call)]
        several = cell[cell["id"].map(sizes) > 1]
        if len(offered := several if len(several) else cell):
            cases[name] = offered.iloc[(len(offered) - 1) // 2]
    return cases


def examples_figure(selected: Selected, study: Study, *, stamp: str) -> Picture:
    """Raises `MilcoreError` if an image cannot be shown: another case in its place would break the rule."""
    lead, library = selected.first, ImageLibrary(study)
    if not (library.folder or study.manifest.simulation):
        raise MilcoreError("The study's images are not on this computer.")
    cases = example_cases(lead, study.bag_sizes)
    attending = study.scores(next(iter(cases.values()))["id"], lead.validation).attention_methods
    attention = lead.method if lead.method in attending else next(iter(attending), "")
    rows = {}
    for cell, case in cases.items():
        outcome = printable(shortened(case.get(CLASS, selected.dataset.label_names[case["label"]]), 22))
        risk, images = format_risk(case["probability"], case["threshold"]), study.bag_sizes[case["id"]]
        title = f"{cell}: {outcome}\nRisk {risk}, from {counted(images, 'image')}"
        rows[title] = _panels(library, case["id"], lead.validation, attention)
    caption = [
        f"Example cases under {method_title(lead.method)}: of the true and of the false positives and "
        f"negatives at {selected.threshold_phrase}, each time the case of median risk."
    ]
    if study.bag_sizes.max() > 1:
        shares = f" and their share of attention ({method_title(attention)})" if attention else ""
        caption.append(
            f"Cases with several images went before those with one. Each shows up to {MOST_IMAGES} images, "
            f"those of the highest {'attention' if attention else 'probability'}, with their own "
            f"probability{shares}."
        )
    if lead.is_recalibrated:
        caption.append("The images' own probabilities are not recalibrated.")
    if study.manifest.finds_lesions:
        caption.append("A dashed line marks any lesion that the model found.")
    caption.append("Images are cropped as the model saw them, and the surround is blacked out.")
    caption += [f"There was no {cell.lower()}." for cell in _CELLS if cell not in cases]
    return Picture("example-cases", " ".join(caption), _drawn(rows, study, stamp))


def _panels(library: ImageLibrary, bag: str, validation: str, attention: str) -> list[_Panel]:
    study, panels = library.study, []
    scores = study.scores(bag, validation)
    probabilities = scores.image_probabilities()
    weights = scores.attention(attention) if attention else probabilities
    for image in np.argsort(-weights, kind="stable")[:MOST_IMAGES]:
        row = study.rows(bag).start + int(image)
        if (frame := library.frame(row)) is None:
            raise MilcoreError("An image of an example case is not in the study's folder of images.")
        label = f"Probability {format_risk(probabilities[image])}"
        label += f", attention {weights[image]:.0%}" if attention and len(weights) > 1 else ""
        found = study.found(row, validation)
        panels.append(_Panel(frame, label, found[shown_frame(tuple(range(len(found))))] if found else None))
    return panels


def _drawn(cases: dict[str, list[_Panel]], study: Study, stamp: str) -> bytes:
    """Give each case a row, or several cases one if their images fit."""
    file, width = BytesIO(), max(map(len, cases.values()))
    abreast = MOST_IMAGES // width
    rows = -(-len(cases) // abreast)
    with house_style():
        figure = Figure(figsize=(WIDTH * POINTS / 72, _ROW_INCHES * rows))
        margins = {"left": 0, "right": 1, "bottom": 0.12 / rows, "top": 1 - 0.15 / rows}
        grid = figure.add_gridspec(rows, width * abreast, hspace=0.45, wspace=0.04, **margins)
        for number, (title, panels) in enumerate(cases.items()):
            row, place = divmod(number, abreast)
            heading = title if width > 1 else title.replace(": ", "\n", 1)
            for column, panel in enumerate(panels):
                axes = figure.add_subplot(grid[row, place * width + column])
                axes.set_title("" if column else heading, loc="left", size=12 * POINTS, weight="bold", pad=3)
                _draw_panel(axes, panel, study)
        add_stamp(figure, stamp)
        figure.savefig(file, format="png", dpi=1.5 * DOTS_PER_INCH, bbox_inches="tight", pad_inches=0.03)
    return file.getvalue()


def _draw_panel(axes: Axes, panel: _Panel, study: Study) -> None:
    box = crop_box(panel.frame, study.manifest.recipe.preprocessing)
    extent = (box.left, box.right, box.bottom, box.top)
    axes.imshow(box.cut(black_out(panel.frame).pixels), cmap="gray", vmin=0, vmax=255, extent=extent)
    if panel.found and panel.found.is_lesion:
        weights, area = panel.found.region.weights, panel.found.region.area
        across, down = (
            np.linspace(area.left, area.right, len(weights.T)),
            np.linspace(area.top, area.bottom, len(weights)),
        )
        axes.contour(across, down, weights, [weights.max() / 2], **_REGION_STYLE)
    axes.set_aspect(panel.frame.aspect, adjustable="datalim")
    axes.set(facecolor="black", xticks=[], yticks=[], xlabel=panel.label)
