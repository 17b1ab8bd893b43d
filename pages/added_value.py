"""Added value: does the model add anything to what the clinician already knows?"""

import streamlit as st

from milcore.analysis.added_value_result import gains_table, sides_table
from milcore.analysis.answers import Conclusion
from milcore.analysis.figures.added_value import gains_figure
from milcore.mil.methods import validation_title
from milcore.ui.analysis import display
from milcore.ui.analysis.added_value import choose_comparison, show_variables
from milcore.ui.analysis.view import open_view
from milcore.ui.text import plain

MEANINGS = {
    "Net benefit": "True positives for every 100 cases, less false positives weighted by the odds of acting.",
    "Fall in Brier": "How much smaller the mean squared gap between risk and outcome becomes.",
}

view = open_view(
    "Added value",
    "Does the model add anything to what the clinician already knows?",
    methods="none",
)
result = choose_comparison(view)
if result is None:
    st.info(
        "Choose an existing score above, such as BI-RADS or an ADNEX risk: any column of the table that "
        "ranks the cases will do. To see what the images add to several clinical variables together, train a "
        "study with them on the Studies page."
    )
    st.stop()

display.answers([Conclusion(validation_title(result.validation), result.sentence)])
st.caption(plain(result.test_sentence))
sides, gains = sides_table(result), gains_table(result)
display.table(sides, colours=[row.colour for row in result.sides], meanings=MEANINGS)
display.download(sides, "side-by-side", view=view)

st.subheader("What is gained")
if any(gain.estimate is not None for gain in result.gains[0].measures.values()):
    display.show_figure(gains_figure(result), name="gains", alt="Paired gains with their intervals")
display.table(gains, colours=[row.colour for row in result.gains], meanings=MEANINGS)
display.notes(result.notes)
display.download(gains, "gains", view=view)
if result.score is None:
    show_variables(view)
