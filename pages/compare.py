"""Compare: which matters more, the encoder or the pooling?"""

from dataclasses import replace

import streamlit as st

from milcore.analysis.carrying_over import applicable, with_known_view
from milcore.analysis.measures import MEASURES
from milcore.analysis.sections import compare
from milcore.analysis.sections.revision import before_and_after
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.mil.methods import validation_title
from milcore.outcome import TWO_CLASSES
from milcore.study.catalogue import studies_with_cases
from milcore.study.revisions import revisions_of
from milcore.ui import selection, shell
from milcore.ui.analysis import controls, display, page

BEFORE_AND_AFTER = "Before and after"
SWEEP = """milcore sweep cohort.csv --out sweep \\
  --grid encoder=facebook/dinov2-small,google/vit-base-patch16-224,resnet50.a1_in1k \\
  --grid seed=0,1,2"""

chosen, (known, problems) = selection.read(), studies_with_cases()
studies = compare.chosen_studies(known, shell.current_study(), chosen)
is_revised = bool(revisions_of(shell.current_study()))
shell.heading(
    "Compare",
    "Did training again help?"
    if is_revised
    else "Which matters more: the encoder that reads each image, or the pooling that combines them?",
    simulated=any(study.manifest.simulation for study in (*studies, shell.current_study())),
)
outcome = next(
    (s.manifest.outcome for s in (shell.current_study(), *studies) if s.manifest.classes), TWO_CLASSES
)
if (viewed := with_known_view(chosen, outcome)[0]) != chosen:
    chosen = selection.write(viewed)
if outcome.has_many:
    with st.container(width=380):
        selection.view_control(outcome, chosen)
    chosen = replace(chosen, positive=chosen.positive or outcome.positive)
if is_revised:
    with page.tabs("view", BEFORE_AND_AFTER, "Encoders and pooling") as tab:
        if tab == BEFORE_AND_AFTER:
            dataset = shell.predictions_of(shell.current_study())
            wanted = Selection(positive=chosen.positive, lead=chosen.lead, validations=chosen.validations)
            page.show(Selected(dataset, applicable(wanted, dataset)[0]), before_and_after, controls.lead)
            st.stop()
controls.several(
    "studies",
    "Studies",
    {study.name: study.name for study in known},
    [study.name for study in studies],
    help="At first, every study trained on the same data as the one in the sidebar.",
)
display.notes(problems)
if len(studies) < 2:
    st.info(
        "A comparison needs two or more studies with their cases. Choose them above, or train several "
        "encoders on the same folds: under Studies, New study, Encoders, or with this command and your own "
        "cohort table. They then appear here.",
        icon=":material/compare_arrows:",
    )
    st.code(SWEEP, language="bash")
    st.stop()

with st.container(horizontal=True, vertical_alignment="bottom"):
    measures = {name: MEASURES[name].title for name in compare.COMPARED_MEASURES}
    controls.one("measure", "Measure", measures, chosen.measure, width=150)
    validations = {
        (name,): validation_title(name) for study in studies for name in study.manifest.validations
    }
    controls.one(
        "validations", "Validation", validations, (compare.chosen_validation(studies, chosen),), width=220
    )
    controls.summary_over_folds(chosen.summary or studies[0].manifest.summary)
with st.spinner("Measuring each study"):
    section = compare.encoder_against_pooling(studies, chosen)
display.section(section)
