"""A page, its CSV file and the report give the same numbers, counts and verdicts for any selection."""

import html
import re
from io import BytesIO

import pandas as pd
import pytest
import streamlit
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from streamlit.testing.v1 import AppTest

from milcore.analysis.measures import format_number
from milcore.analysis.report import PAGE, files
from milcore.analysis.selection import Selection
from milcore.mil.methods import METHODS
from milcore.study import open_study
from tests.ui.test_analysis_pages import script

STUDIES = {name: open_study(name) for name in ("breast-ultrasound", "simulated-cornea", "simulated-ovarian")}


@st.composite
def selections(draw):
    study = STUDIES[draw(st.sampled_from(list(STUDIES)))]
    centres = [name for name, count in study.bags["center"].value_counts().items() if 150 < count < 300]
    folds = draw(st.sampled_from([(), ("1", "2"), ("2", "4", "5")]))
    return Selection(
        study.name,
        validations=("kfold",) if folds else (draw(st.sampled_from(study.manifest.validations)),),
        methods=tuple(draw(st.lists(st.sampled_from(list(METHODS)), min_size=1, max_size=2, unique=True))),
        centres=tuple(draw(st.lists(st.sampled_from(centres), max_size=1))) if len(centres) > 1 else (),
        folds=folds,
        recalibration=draw(st.sampled_from([None, "intercept"])),
    )


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def opened(page, selection, downloads):
    """The page at the selection's address, with its words."""
    downloads.clear()
    app = AppTest.from_function(script, default_timeout=120)
    app.session_state["page"], app.session_state["study"] = page, selection.study
    app.query_params.update(selection.query)
    app.run()
    assert not app.exception
    assert not app.error
    return app, [each.proto.body for each in app.get("html")]


@settings(max_examples=3, phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)
@given(selections())
@example(Selection("breast-ultrasound", validations=("kfold",), methods=("instance-max",)))
@example(Selection("simulated-ovarian", methods=("gated",), centres=("Centre B",), folds=("1", "2")))
def test_page_csv_and_report_agree(selection):
    downloads = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            streamlit, "download_button", lambda _, data, name, *a, **k: downloads.update({name: data})
        )
        # Drawing takes most of a report's time, and holds none of what is compared.
        patch.setattr(files, "picture_files", lambda *a, **k: dict.fromkeys(("svg", "pdf", "png"), b"<svg/>"))
        patch.setattr(files, "word_file", lambda *a, **k: b"")
        patch.setattr("milcore.stats.measures.FLEXIBLE_RESAMPLES", 10)
        app, _ = opened("report", selection, downloads)
        app.button[-1].click().run()
        report = app.session_state["_report"][1]
        printed = words(report[PAGE].decode())
        measures = pd.read_csv(BytesIO(report["tables/all-measures.csv"])).set_index(["method", "measure"])

        pages = {}
        for page, name in {
            "calibration": "calibration-verdicts",
            "performance": "performance",
            "cohort": "cohort",
        }.items():
            _, shown = opened(page, selection, downloads)
            table = pd.read_csv(BytesIO(downloads[f"{name}.csv"]()))
            pages[page] = words(" ".join(shown)), table
            assert set(table["selection"]) == {selection.restriction or "all cases"}
            assert ("data" in table) == selection.study.startswith("simulated")
            if page != "cohort":
                assert set(table["recalibration"]) == {
                    "intercept, cross-fitted" if selection.recalibration else "none"
                }
                (answer,) = (words(each) for each in shown if 'class="answer"' in each)
                assert answer.split(": ", 1)[1] in printed

    rows = STUDIES[selection.study].predictions
    chosen = {"validation": selection.validations, "center": selection.centres, "fold": selection.folds}
    for column, values in (chosen | {"method": selection.methods[:1]}).items():
        rows = rows[rows[column].isin(values)] if values else rows
    assert re.search(rf"We analysed {len(rows):,} (simulated )?cases", printed)
    assert pages["cohort"][1]["Cases"].iloc[-1] == len(rows)

    shown, table = pages["calibration"]
    for row in table.query(
        "Method in @titles", local_dict={"titles": [m.title for m in METHODS.values()]}
    ).iloc:
        slope = [format_number(row[f"Slope{end}"]) for end in ("", " lower", " upper")]
        line = "{} {} {} ({} to {})".format(row["Method"], row["Verdict"], *slope)
        assert (row["Cases"], line in shown) == (len(rows), True)
        assert re.sub(r" \d[\d,]* \d[\d,]* (?=−?\d\.)", " ", printed).count(line) == 1

    shown, table = pages["performance"]
    for row in table[table["method"].isin(METHODS)].iloc:
        numbers = row[["n", "estimate", "lower", "upper"]].tolist()
        assert measures.loc[row["method"], row["measure"]][
            ["n", "estimate", "lower", "upper"]
        ].tolist() == pytest.approx(numbers)
        assert "{} ({} to {})".format(*map(format_number, numbers[1:])) in shown
    if not selection.recalibration and STUDIES[selection.study].manifest.summary == "pooled":
        auroc = measures.loc[(selection.methods[0], "auroc"), "estimate"]
        assert auroc == pytest.approx(roc_auc_score(rows["label"], rows["probability"]))
