"""Under the Recalibration section: saving the selected one for new cases."""

import streamlit as st

from milcore.analysis.recalibration import fit_for_saving, judge_recalibration
from milcore.analysis.selected import Selected
from milcore.stats.estimate import UndefinedError
from milcore.ui import recalibrations, shell
from milcore.ui.text import plain


def offer_for_new_cases(selected: Selected) -> None:
    dataset, chosen, raw = selected.dataset, selected.selection, selected.first_raw
    with st.container(border=True), shell.errors_as_messages():
        st.subheader("Use it for new cases")
        if dataset.register:
            st.info(
                "A register is recalibrated forward in time, after a signal. See Watch on the Register page."
            )
            recalibrations.list_saved(dataset.register.study)
            return
        study, name = dataset.study or shell.current_study(), ", ".join(chosen.centres)
        if dataset.study is None or study.manifest.trained_on:
            name = st.text_input("The hospital's name", name, max_chars=60, width=400)
        elif not chosen.centres and len(dataset.options["centres"]) > 1:
            st.caption("For a local recalibration, choose a centre above.")
        try:
            if chosen.folds or chosen.subgroup:
                raise UndefinedError(
                    "A saved fit serves every new case, with the models of all folds. Clear the folds and "
                    "the subgroup to save one."
                )
            fit = fit_for_saving(
                dataset, study, chosen.trial, name=name, centres=chosen.centres, validation=raw.validation
            )
        except UndefinedError as error:
            st.info(plain(error))
        else:
            advised = selected.cached(judge_recalibration, raw).advises(chosen.trial)
            recalibrations.offer_saving(study, fit, advised=advised)
        recalibrations.list_saved(study)
