"""Compare: which matters more, the encoder or the pooling?"""

import streamlit as st

from milcore.analysis.answers import Conclusion
from milcore.analysis.decomposition import decompose, decomposition_table, read_decomposition
from milcore.analysis.evaluation import Summary
from milcore.analysis.figures.studies import studies_figure
from milcore.analysis.measures import MEASURES, RHODE_TABLE
from milcore.analysis.studies import (
    StudyComparison,
    compare_studies,
    optimism_note,
    studies_table,
    tidy_studies_table,
)
from milcore.errors import MilcoreError
from milcore.mil.methods import ALL_METHODS, validation_title
from milcore.stats.bootstrap import RESAMPLES
from milcore.stats.estimate import UndefinedError
from milcore.study import Study, list_studies
from milcore.ui import shell
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose
from milcore.ui.analysis.performance import SUMMARIES
from milcore.ui.text import plain

OFFERED = (*RHODE_TABLE, "brier", "log_loss", "slope")
SWEEP = """milcore sweep cohort.csv --out sweep \\
  --grid encoder=facebook/dinov2-small,google/vit-base-patch16-224,resnet50.a1_in1k \\
  --grid seed=0,1,2"""
MEANINGS = {
    "Share of the variation": "Of the sum of squares over the grid of encoders and MIL pooling heads.",
    "Largest gap": "Highest less lowest, each averaged over the other factor. The interval allows for having "
    "picked the extremes; one that starts at 0 shows no clear difference.",
    "Pooling": "How a case's images are combined. A control uses no MIL.",
}


@st.cache_resource(max_entries=12, show_spinner="Measuring each study")
def comparison_of(
    _studies: list[Study], key: str, validation: str, measures: tuple[str, ...], summary: Summary
) -> StudyComparison:
    return compare_studies(_studies, validation=validation, measures=measures, summary=summary)


top = st.container(gap=None)
studies, damaged = {}, []
for name, folder in list_studies().items():
    try:
        if not (study := Study(folder, name)).manifest.model_only:
            studies[name] = study
    except MilcoreError as error:
        damaged.append(str(error))

current = shell.current_study()
data = current.manifest.data_sha256
names = st.multiselect(
    "Studies",
    list(studies),
    [name for name, study in studies.items() if study.manifest.data_sha256 == data],
    key=f"studies-{data[:8]}",
    bind="query-params",
    help="At first, every study trained on the same data as the one in the sidebar.",
)
chosen = [studies[name] for name in names]
simulated = [study.name for study in chosen if study.manifest.simulation]
with top:
    shell.heading(
        "Compare",
        "Which matters more: the encoder that reads each image, or the pooling that combines them?",
        simulated=bool(simulated),
    )
display.notes(damaged)
if len(chosen) < 2:
    st.info(
        "A comparison needs two or more studies with their cases. Choose them above, or train several "
        "encoders on the same folds: under Studies, New study, Encoders, or with this command and your own "
        "cohort table. They then appear here.",
        icon=":material/compare_arrows:",
    )
    st.code(SWEEP, language="bash")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    measure = choose("Measure", {name: MEASURES[name].title for name in OFFERED}, key="compared", width=150)
    schemes = {name: validation_title(name) for study in chosen for name in study.manifest.validations}
    validation = choose("Validation", schemes, key="compared_under", width=220)
    summary = choose("Summary", SUMMARIES, key="summary", default=chosen[0].manifest.summary, width=170)
    identity = repr([(study.name, study.folder, study.folder.stat().st_mtime_ns) for study in chosen])
    measures = tuple(dict.fromkeys((*RHODE_TABLE, measure)))
    comparison = comparison_of(chosen, identity, validation, measures, summary)
    numbers = tidy_studies_table(comparison)
    if simulated:
        numbers["simulated"] = [row.studies[0] in simulated for row in comparison.rows for _ in measures]
    display.download(numbers, "studies")
for caution in comparison.cautions:
    st.warning(plain(caution), icon=":material/warning:")

decomposition = None
try:
    decomposition = decompose(comparison, measure)
except UndefinedError as error:
    st.info(plain(error))
else:
    verdict, figures = read_decomposition(decomposition)
    display.answers([Conclusion("", f"{verdict} {figures}")])
if optimism := optimism_note(comparison):
    st.caption(optimism)
display.show_figure(
    studies_figure(comparison, measure), name="studies", alt="Each encoder and pooling, with intervals"
)
st.caption("With 95% intervals. Diamonds are the controls, which use no MIL.")
display.notes(comparison.notes)

if decomposition:
    st.subheader("Encoder against pooling")
    display.table(decomposition_table(decomposition), meanings=MEANINGS)
    st.caption(
        f"With 95% intervals from {RESAMPLES:,} resamples of the patients, the same for every model. They "
        "leave out the luck of training, which several seeds average away. An encoder that was trained "
        "in another way counts as another encoder, and controls take no part. Chance differences have shares "
        "too, so read the gaps first."
    )
    display.notes(decomposition.notes)

st.subheader("Side by side")
table = studies_table(comparison, measure)
sections = {
    place: f"{title} · {comparison.rows[place].n:,} cases, {comparison.rows[place].events:,} events"
    for place, title in table.pop("Set-up").drop_duplicates().items()
}
colours = [ALL_METHODS[row.method].colour for row in comparison.rows]
display.table(table, colours=colours, sections=sections, meanings=MEANINGS)
units = "patients" if comparison.summary == "pooled" else "folds, which are only descriptive"
st.caption(
    f"Held-out predictions, with 95% intervals from resampling the {units}. Studies that differ only in "
    "their seed are averaged. F1 is at each study's own threshold."
)
