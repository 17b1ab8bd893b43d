"""Clinical utility: would acting on the risks do more good than harm?"""

import streamlit as st

from milcore.analysis.answers import Conclusion
from milcore.analysis.figures.utility import decision_figure
from milcore.analysis.utility import (
    DEFAULT_THRESHOLD_NOTE,
    clinical_utility,
    net_benefit_table,
    read_range,
    read_utility,
    utility_table,
)
from milcore.stats.bootstrap import RESAMPLES
from milcore.ui.analysis import display
from milcore.ui.analysis.controls import choose_act_at, choose_series
from milcore.ui.analysis.view import open_view, risks_only

MEANINGS = {
    "Model": "Net benefit: true positives, less false positives weighted by the odds of the threshold.",
    "Gain over the better default": "The model's net benefit, less that of treating all or treating none.",
}

view = open_view(
    "Clinical utility",
    "Would acting on the risks do more good than harm? A model helps where its curve lies above both "
    "treating everyone and treating no one.",
)
view = risks_only(view, "decision curve")

with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
    series = choose_series(view.offered)
    threshold, is_default = choose_act_at(view.dataset)
    st.caption(
        f"Acting at {threshold:.0%} says that missing a case is {(1 - threshold) / threshold:.2g} times "
        "as bad as a false alarm.",
        width="stretch",
    )

view = view.including(series)
utilities = [view.cached(clinical_utility, each, at=threshold) for each in view.series]
curves = [
    view.cached(clinical_utility, each, resamples=RESAMPLES if each.method == series.method else 0)
    for each in view.series
]
shown = curves[view.series.index(series)]
display.answers([Conclusion(series.title, f"{read_utility(shown, threshold)} {read_range(shown)}")])
if is_default:
    st.caption(DEFAULT_THRESHOLD_NOTE)
figure = decision_figure(curves, threshold=threshold, banded=series.method)
display.show_figure(figure, name="decision-curves", alt="Net benefit against the risk threshold")

st.subheader(f"Net benefit at {threshold:.0%}, for every 100 cases")
display.table(
    utility_table(utilities, threshold), colours=[each.colour for each in view.series], meanings=MEANINGS
)
st.caption(
    "With 95% intervals from resampling the patients. Net benefit depends on how common the outcome is, so "
    "it holds only for settings like this cohort's."
)
display.download(
    lambda: net_benefit_table([clinical_utility(each) for each in view.series]), "net-benefit", view=view
)
