"""Charts, tables, notes and downloads, as every analysis page shows them."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from urllib.parse import urlencode

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from milcore.analysis.dataset import Dataset
from milcore.analysis.evaluation import Evaluation, Summary
from milcore.analysis.measures import MEASURES
from milcore.analysis.selection import case_table
from milcore.analysis.series import Series
from milcore.analysis.tables import IF_CALIBRATED, IF_CALIBRATED_MEANING, csv_bytes, footnotes, paper_table
from milcore.ui.text import plain
from milcore.words import counted

_MEANINGS = {measure.title: measure.meaning for measure in MEASURES.values()}
_MEANINGS |= {f"{title} {IF_CALIBRATED}": IF_CALIBRATED_MEANING for title in _MEANINGS}
_SUMMARY_HEADINGS: dict[Summary, str] = {"pooled": "Pooled over folds", "fold-mean": "Mean over folds"}


def chart(figure: go.Figure, *, name: str, alt: str, clickable: bool = False) -> list[int] | None:
    """Returns the custom data of the point that was clicked, if there is one."""
    config = {
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": name, "width": None, "height": None},
        "showTips": False,
    }
    if not clickable:
        st.plotly_chart(figure, key=f"chart-{name}", config=config, alt=alt)
        return None
    event = st.plotly_chart(
        figure, key=f"chart-{name}", config=config, alt=alt, on_select="rerun", selection_mode="points"
    )
    return next((point["customdata"] for point in event.selection.points if point.get("customdata")), None)


def dot(colour: str) -> str:
    return f'<span class="dot" style="background:{colour}"></span>'


def term(title: str, meaning: str | None = None) -> str:
    """HTML for a heading, with its explanation on hover if it has one."""
    meaning = meaning or _MEANINGS.get(title)
    return f'<abbr title="{escape(meaning)}">{escape(title)}</abbr>' if meaning else escape(title)


def value(text: object) -> str:
    """HTML for a table's cell, in which a closing interval is set back."""
    parts = re.fullmatch(r"(\S+) (\(\S+ to \S+\))", escape(str(text)))
    if parts:
        return f'<span class="estimate">{parts[1]}</span> <span class="interval">{parts[2]}</span>'
    return f"{text:,}" if isinstance(text, int) else escape(str(text))


def table(
    frame: pd.DataFrame,
    *,
    colours: Sequence[str] = (),
    sections: Mapping[int, str] | None = None,
    meanings: Mapping[str, str] | None = None,
    compact: bool = False,
) -> None:
    """The first column names the rows. `sections` puts a heading above some of them."""
    meanings = meanings or {}
    head = "".join(f'<th scope="col">{term(name, meanings.get(name))}</th>' for name in frame.columns)
    body = []
    for place, (name, *cells) in enumerate(frame.itertuples(index=False)):
        if sections and place in sections:
            body.append(
                f'<tr class="section"><th colspan="{frame.shape[1]}">{escape(sections[place])}</th></tr>'
            )
        label = (dot(colours[place]) if colours else "") + term(name, meanings.get(name))
        body.append(
            f'<tr><th scope="row">{label}</th>{"".join(f"<td>{value(cell)}</td>" for cell in cells)}</tr>'
        )
    content = f"<thead><tr>{head}</tr></thead><tbody>{''.join(body)}</tbody>"
    st.html(f'<div class="results{" compact" * compact}"><table>{content}</table></div>')


def summary_heading(dataset: Dataset, summary: Summary = "pooled") -> str:
    """Empty where every page pools. Elsewhere one measure has two values, and each must say which it is."""
    return "" if summary == dataset.summary == "pooled" else _SUMMARY_HEADINGS[summary]


def results_table(
    dataset: Dataset, series: Sequence[Series], results: Sequence[Evaluation], summary: Summary = "pooled"
) -> None:
    """Table 1. Many measures of a few methods are turned to run down the page."""
    frame, heading = paper_table(results), summary_heading(dataset, summary)
    if len(results) <= 3 and len(results[0].metrics) > 6:
        turned = (
            frame.drop(columns=["Validation", "Method"], errors="ignore")
            .set_axis([s.title for s in series])
            .T
        )
        table(turned.reset_index(names=heading or "Measure"))
    else:
        frame, sections = _in_sections(frame)
        frame = frame.rename(columns={"Method": heading or "Method"})
        table(frame, colours=[each.colour for each in series], sections=sections)
    notes(footnotes(results))


def _in_sections(frame: pd.DataFrame) -> tuple[pd.DataFrame, dict[int, str]]:
    """A heading for each validation, which takes the counts if its methods share them."""
    names = frame.pop("Validation") if "Validation" in frame else pd.Series("", frame.index)
    starts = names.drop_duplicates()
    if len(frame[["Cases", "Events"]].assign(name=names).drop_duplicates()) > len(starts):
        return frame, {row: name for row, name in starts.items() if name}
    counts = {row: f"{frame['Cases'][row]:,} cases, {frame['Events'][row]:,} events" for row in starts.index}
    sections = {row: " · ".join(filter(None, (name, counts[row]))) for row, name in starts.items()}
    return frame.drop(columns=["Cases", "Events"]), sections


def notes(texts: Iterable[str]) -> None:
    if lines := [f":material/info: {plain(text)}" for text in dict.fromkeys(texts)]:
        st.caption("  \n".join(lines))


def download(frame: pd.DataFrame | Callable[[], pd.DataFrame], name: str) -> None:
    """A table that is slow to make can be given as a function, which runs on the click."""
    st.download_button(
        "Download CSV",
        lambda: csv_bytes(frame() if callable(frame) else frame),
        f"{name}.csv",
        "text/csv",
        key=f"download-{name}",
        on_click="ignore",
        icon=":material/download:",
    )


def case_list(dataset: Dataset, series: Series, rows: pd.DataFrame, title: str) -> None:
    """The cases behind a number, each one click from its images."""
    st.markdown(f"**{plain(title)}** · {counted(len(rows), 'case')}")
    if rows.empty:
        return
    cases = case_table(rows, dataset.label_names)
    if dataset.study:
        place = {"study": dataset.name, "scheme": series.validation}
        cases.insert(0, "Images", [f"./?{urlencode(place | {'case': case})}" for case in cases["Case"]])
    st.dataframe(
        cases,
        hide_index=True,
        height=min(35 * len(cases) + 38, 283),
        alt="The cases behind the selection",
        column_config={
            "Images": st.column_config.LinkColumn(display_text="Open", width=70),
            "Risk": st.column_config.NumberColumn(format="percent", step=0.001),
        },
    )
    st.caption(
        "The most surprising come first." + ("" if dataset.study else " A table has no images to open.")
    )
    _bring_into_view(f"{series.digest}{title}")


def _bring_into_view(identity: str) -> None:
    """The list may open below the fold. The script runs only when it changes, so once for each list."""
    mark = f"cases-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    scroll = f'document.getElementById("{mark}")?.scrollIntoView({{block: "nearest", behavior: "smooth"}})'
    # The pause lets the table above take its height.
    st.html(
        f'<div id="{mark}"></div><script>setTimeout(() => {scroll}, 300)</script>',
        unsafe_allow_javascript=True,
    )
