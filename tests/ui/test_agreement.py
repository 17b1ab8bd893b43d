"""Whatever a page says for a selection, the report that is made from that selection says too."""

import html
import re
from dataclasses import replace
from io import BytesIO

import docx
import pandas as pd
import pytest
import streamlit
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import roc_auc_score

from milcore.analysis.report import files
from milcore.analysis.selection import Selection
from milcore.study import open_study
from tests.analysis.studies import made_up_study
from tests.ui.test_analysis_pages import opened

pytestmark = pytest.mark.slow
STUDIES = {name: open_study(name) for name in ("breast-ultrasound", "simulated-cornea", "simulated-ovarian")}
PAGES = {
    "calibration": ("calibration", "Curves", "Each method", "Measures", "Bends", "Recalibration"),
    "performance": (
        "performance",
        "Summary",
        "Papers' tables",
        "ROC and precision",
        "Risks by outcome",
        "Threshold",
        "Differences",
    ),
    "centres": ("groups", "Centres", "Subgroups"),
    "added_value": ("added", "All cases", "By subgroup", "The clinical variables"),
    "utility": ("", ""),
    "cohort": ("", ""),
    "compare": ("", ""),
}
CLASS_TABS = {"calibration": ("calibration", "Each class"), "performance": ("performance", "Classes")}
# What a page says of itself and its controls, and not of the results.
ABOUT_THE_PAGE = re.compile(
    "Of 100 cases given|How well each method|Does the model|Would acting|Who is in|Which matters|"
    "Click a cell|A row for each image|For a local|Fits each method|Not advised|"
    "The .* off the outline. Dashed"
)


@st.composite
def selections(draw):
    def some(values):
        return draw(st.sampled_from(list(values)))

    study = STUDIES[some(STUDIES)]
    centres = [(name,) for name, count in study.bags["center"].value_counts().items() if 150 < count < 300]
    folds = some([(), ("2", "4", "5")])
    methods = tuple(draw(st.lists(st.sampled_from(study.all_methods), min_size=1, max_size=2, unique=True)))
    return Selection(
        study.name,
        lead=some(["", *methods]),
        methods=methods,
        validations=("kfold",) if folds else some([(), *((name,) for name in study.manifest.validations)]),
        centres=some([(), *centres]),
        folds=folds,
        recalibration=some([None, "intercept"]),
        threshold=some([None, 0.3]),
        act_at=some([None, 0.1]),
        summary=some([None, "pooled", "fold-mean"]),
        intervals=some(["bootstrap", "formula"]),
        pooling=some(["hartung-knapp", "wald"]),
        layout=some([None, "rhode", "all"]),
        curve=some(["logistic", "spline3"]),
        trial=some(["logistic", "isotonic"]),
    )


@pytest.fixture(scope="module", autouse=True)
def downloads():
    """Catch what the buttons offer. Drawing and resampling take the time, and change nothing compared."""
    offered, picture = {}, BytesIO()
    Image.new("RGB", (9, 9)).save(picture, "PNG")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            streamlit, "download_button", lambda _, data, name, *a, **k: offered.update({name: data})
        )
        patch.setattr(files, "picture_files", lambda *a, **k: {"svg": b"<svg/>", "png": picture.getvalue()})
        patch.setattr("milcore.analysis.report.examples._drawn", lambda *_: picture.getvalue())
        read = Selection.from_query
        patch.setattr(Selection, "from_query", lambda query: replace(read(query), resamples=50))
        patch.setattr("milcore.stats.measures.FLEXIBLE_RESAMPLES", 10)
        yield offered


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def said_on(app):
    """Yield each sentence of a page, and each of its tables as the words of its cells in order."""
    for element in app.get("html"):
        body = element.proto.body
        if re.search('class="(answer|details)"', body):
            yield from map(words, re.findall("<p>.*?</p>", body, flags=re.DOTALL))
        elif 'class="results"' in body:
            yield words(body)
    in_controls = [element for popover in app.get("popover") for element in popover]
    for element in (*app.markdown, *app.caption, *app.warning):
        if any(element is other for other in in_controls):
            continue
        for line in element.value.splitlines():
            text = re.sub(r":material/\w+:|\*\*|\\|\u2060", "", line).strip()
            if text and not (ABOUT_THE_PAGE.match(text) or "-badge[" in text):
                yield text


def check_pages_against_their_report(selection, downloads, pages=PAGES, fewest=50):
    app = opened("report", selection.query, study=selection.study)
    report = app.button[-1].click().run().session_state["_report"][1]
    printed = words(report[files.PAGE].decode())
    document = docx.Document(BytesIO(report[files.WORD]))
    in_word = " ".join(" ".join(document.element.body.xpath(".//w:t/text()")).split())
    downloads.clear()
    checked = 0
    for page, (key, *tabs) in pages.items():
        for tab in tabs:
            app = opened(page, selection.query | {key: [tab]}, study=selection.study)
            assert not app.error, (page, tab)
            for text in said_on(app):
                assert text in printed, (page, tab)
                assert text in in_word, (page, tab)
                checked += 1
    assert checked > fewest
    return report


@settings(max_examples=3, phases=[Phase.explicit, Phase.generate], report_multiple_bugs=False)
@given(selection=selections())
@example(selection=Selection("breast-ultrasound", validations=("loco",), methods=("gated-uncertainty",)))
@example(
    selection=Selection(
        "simulated-ovarian", methods=("clinical", "combined"), validations=("kfold",),
        scores=("diameter_mm",), cuts=(("age", "40; 60"),), subgroup=(("ascites", "no"),), pooling="wald",
    )
)  # fmt: skip
def test_every_sentence_and_table_of_each_page_is_in_the_report(selection, downloads):
    report = check_pages_against_their_report(selection, downloads)
    study = STUDIES[selection.study]
    rows = study.predictions
    validation = (selection.validations or study.manifest.validations)[:1]
    chosen = {"validation": validation, "center": selection.centres, "fold": selection.folds}
    chosen |= {"method": selection.methods[:1]} | {column: [group] for column, group in selection.subgroup}
    for column, values in chosen.items():
        rows = rows[rows[column].isin(values)] if values else rows

    on_page = pd.read_csv(BytesIO(downloads["all-measures.csv"]()))
    pd.testing.assert_frame_equal(on_page, pd.read_csv(BytesIO(report["tables/all-measures.csv"])))
    assert ("data" in on_page) == selection.study.startswith("simulated")
    assert set(on_page["recalibration"]) == {"intercept, cross-fitted" if selection.recalibration else "none"}
    auroc = on_page.set_index(["validation", "method", "measure"]).loc[
        (*validation, selection.methods[0], "auroc")
    ]
    assert auroc["n"] == len(rows)
    if not selection.recalibration and (selection.summary or study.manifest.summary) == "pooled":
        assert auroc["estimate"] == pytest.approx(roc_auc_score(rows["label"], rows["probability"]))


def test_they_agree_with_nothing_chosen_and_on_a_comparison(downloads, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    for name, signal in (("strong", 2), ("weak", 0.5)):
        made_up_study(tmp_path / "studies" / name, name, signal=signal)
    report = check_pages_against_their_report(Selection("strong"), downloads)
    assert b"The encoder matters more than the pooling." in report[files.PAGE]


def test_they_agree_on_the_classes_under_another_view(downloads):
    selection = Selection(
        "simulated-ovarian-kinds",
        positive=("malignant",),
        methods=("instance-mean",),
        recalibration="intercept",
    )
    report = check_pages_against_their_report(selection, downloads, CLASS_TABS, fewest=15)
    assert b"The positive outcome was" in report[files.PAGE]
    for name in ("class-matrix", "discrimination-index", "class-aurocs", "calibration-by-class"):
        on_page, in_report = downloads[f"{name}.csv"](), report[f"tables/{name}.csv"]
        ours, theirs = (pd.read_csv(BytesIO(data)) for data in (on_page, in_report))
        rounded = ["PDI", "By chance", "AUROC", "Slope", "Intercept in the large"]
        exact = theirs.drop(columns=rounded, errors="ignore")
        pd.testing.assert_frame_equal(ours[exact.columns], exact)
    assert b"No outline was used in scoring" in report["methods.txt"]
