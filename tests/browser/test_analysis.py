import re
from urllib.parse import parse_qs, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from milcore.stats.triage import Targets
from milcore.study import open_study
from milcore.study.recalibrations import find_recalibration, forget_recalibration, recalibrations_of
from milcore.study.thresholds import THRESHOLDS, thresholds_for
from tests.browser.driving import choose, settle, visit

pytestmark = pytest.mark.browser
STUDY = "simulated-ovarian"


def go_to(page, title):
    page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
    expect(page.get_by_role("heading", name=title, level=1)).to_be_visible()
    settle(page)


def row(page, name):
    return page.locator(".results tr").filter(has=page.get_by_role("rowheader", name=name, exact=True))


def upload(page, path):
    page.get_by_role("button", name="Your own table").click()
    page.locator("input[type=file]").set_input_files(path)
    expect(page.get_by_text("Showing your table")).to_contain_text(path.name)
    page.keyboard.press("Escape")
    settle(page)


def open_first_case(page):
    cases = page.get_by_test_id("stDataFrame")
    expect(cases).to_be_in_viewport(ratio=0.99)
    settle(page)
    with page.context.expect_page() as opened:
        cases.hover(position={"x": 20, "y": 52})
        cases.click(position={"x": 24, "y": 52})
    opened.value.wait_for_url("**/?*case=*")
    return opened.value


def test_an_uploaded_table_shows_rs_numbers_to_its_owner_only(app_url, page, shared, tmp_path):
    visit(page, f"{app_url}/performance")
    unclear = tmp_path / "unclear.csv"
    unclear.write_text("target,Label,probability\nred,red,0.2\nblue,blue,0.7\nred,blue,0.6\nblue,red,0.4\n")
    upload(page, unclear)
    expect(page.get_by_text("with the field “Outcome”")).to_be_visible()
    choose(page, page.get_by_role("combobox", name="Outcome", exact=True), "target")
    page.get_by_role("textbox", name="Positive outcome").fill("blue")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_contain_text("AUROC was 0.750")
    expect(page.get_by_text("the outcome is column 'target', and the risk 'probability'")).to_be_visible()

    upload(page, shared / "reference/statistics/adnex.csv")
    page.get_by_role("tab", name="Papers' tables").click()
    for name, value in {"AUROC": "0.911", "Slope": "0.934", "Intercept in the large": "0.810"}.items():
        expect(row(page, name).locator(".estimate")).to_have_text(value)
    go_to(page, "Calibration")
    expect(page.locator(".results .estimate")).to_have_text(["0.934", "0.810", "0.911"])
    expect(page.locator(".answer")).to_contain_text("Calibration was off: risks were too low on average.")

    stranger = page.context.new_page()
    visit(stranger, page.url)
    expect(stranger.get_by_text("This address was for an uploaded table")).to_be_visible()
    expect(stranger.get_by_text("adnex")).to_have_count(0)

    page.get_by_role("button", name="Back to the study").click()
    expect(page.locator(".results .dot")).to_have_count(2 * (len(open_study(STUDY).all_methods) - 4))
    page.get_by_text("All methods").click()
    expect(row(page, "MIL+Mean")).to_have_count(2)
    assert "uploaded" not in parse_qs(urlsplit(page.url).query)


def test_a_selection_carries_across_pages_and_a_bin_leads_to_its_cases(app_url, page):
    study = open_study(STUDY)
    rows = study.predictions.query("method == 'gated' and validation == 'loco' and center == 'Centre A'")
    visit(
        page,
        f"{app_url}/performance?study={STUDY}&methods=gated&scheme=loco&centre=Centre+A",
    )
    page.get_by_role("tab", name="Papers' tables").click()
    expect(page.get_by_role("columnheader", name="Brier")).to_be_visible()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    brier = pd.read_csv(download.value.path()).set_index("measure").loc["brier"]
    assert brier[["selection", "recalibration", "data"]].tolist() == ["Centre A", "none", "simulated"]
    assert (brier["n"], brier["estimate"]) == pytest.approx(
        (len(rows), ((rows["probability"] - rows["label"]) ** 2).mean())
    )

    for title in ("Cohort", "Calibration"):
        go_to(page, title)
        expect(page.locator(".st-key-selection-bar")).to_contain_text("Centre A")
        assert parse_qs(urlsplit(page.url).query)["centre"] == ["Centre A"]
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("Cohort")
    expect(page.locator(".answer").first).to_contain_text(f"{len(rows)} simulated cases")
    go_to(page, "Calibration")
    expect(page.get_by_role("rowheader")).to_have_text(["MIL+GA"])
    query = parse_qs(urlsplit(page.url).query)
    assert (query["methods"], query["centre"]) == (["gated"], ["Centre A"])

    page.locator(".scatterlayer .point").first.click(force=True)
    bins = pd.cut(rows["probability"], [k / 10 for k in range(11)], include_lowest=True, labels=False)
    lowest = rows[bins == bins.min()]
    expect(page.get_by_text("Risks from").locator("..")).to_contain_text(f"· {len(lowest)} case")
    assert parse_qs(urlsplit(open_first_case(page).url).query)["case"][0] in set(lowest["id"])


def test_a_recalibration_is_saved_only_from_the_models_that_will_use_it(app_url, page):
    study = open_study(STUDY)
    before = recalibrations_of(study).usable
    address = f"{app_url}/calibration?study={STUDY}&calibration=Recalibration&trial=intercept"
    for selection, reason in (
        ("scheme=loco&centre=Centre+C", "score no new case"),
        ("fold=1&fold=2", "Clear the folds"),
    ):
        visit(page, f"{address}&{selection}")
        expect(page.get_by_text(reason)).to_be_visible()
        expect(page.get_by_role("button", name="Save for")).to_have_count(0)

    visit(page, f"{address}&centre=Centre+C")
    page.get_by_role("button", name="Save for Centre C").click()
    expect(page.get_by_text("from simulated-ovarian (cross-validation)")).to_be_visible()
    saved = find_recalibration(study, "Centre C")
    try:
        assert (saved.kind, saved.n) == ("intercept", (study.bags["center"] == "Centre C").sum())
        page.get_by_role("button", name="Remove").last.click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("Remove the recalibration for Centre C?")
        assert saved in recalibrations_of(study).usable
        dialog.get_by_role("button", name="Remove").click()
        expect(page.get_by_role("button", name="Save for Centre C")).to_be_visible()
        assert recalibrations_of(study).usable == before
    finally:
        forget_recalibration(study, saved)

    visit(page, f"{app_url}/utility?study={STUDY}&utility=Triage&rule_out=10&specificity=90")
    page.get_by_label("Specificity (%)").fill("95")
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile("specificity=95"))
    settle(page)
    page.get_by_role("button", name="Save the thresholds").click()
    expect(page.get_by_role("heading", name="Saved thresholds")).to_be_visible()
    saved = thresholds_for(study, study.lead)
    try:
        assert saved.targets == Targets(specificity=0.95, rule_out=0.1)
        visit(page, f"{app_url}/?study={STUDY}&zone=refer")
        expect(page.locator(".call")).to_contain_text("Refer at a risk from 10% to below")
    finally:
        THRESHOLDS.forget(study, saved)


def test_a_selection_is_shown_whole_and_a_dropped_part_is_said(app_url, page):
    centres = "&".join(f"centre=Centre+{letter}" for letter in "ABC")
    visit(page, f"{app_url}/cohort?study={STUDY}&{centres}&centre=Nowhere&fold=1&fold=2")
    expect(page.get_by_text("has no 'Nowhere'")).to_be_visible()
    for letter in "ABC":
        expect(page.locator(".st-key-selection-bar").get_by_text(f"Centre {letter}")).to_be_in_viewport(
            ratio=0.99
        )
    rows = open_study(STUDY).predictions.query("method == 'gated' and fold in ('1', '2')")
    cases = rows["center"].isin(["Centre A", "Centre B", "Centre C"]).sum()
    expect(page.locator(".answer").first).to_contain_text(f"{cases} simulated cases")
    go_to(page, "Report")
    expect(page.get_by_text(f"We analysed {cases} simulated cases")).to_be_visible()

    choose(page, page.get_by_test_id("stSidebar").get_by_role("combobox"), "breast-ultrasound")
    expect(page.get_by_text("breast-ultrasound has no 'Centre A', 'Centre B' and 'Centre C'")).to_be_visible()
    settle(page)
    query = parse_qs(urlsplit(page.url).query)
    assert ("centre" in query, query["fold"]) == (False, ["1", "2"])


def test_a_false_positive_opens_under_its_own_method_and_subgroups_are_cut_as_asked(app_url, page):
    visit(page, f"{app_url}/performance?study={STUDY}&performance=Threshold&method=instance-max")
    page.get_by_role("button", name="false positives").click()
    opened = open_first_case(page)
    assert parse_qs(urlsplit(opened.url).query)["method"] == ["instance-max"]
    expect(opened.get_by_text("Model was wrong")).to_be_visible()

    visit(page, f"{app_url}/centres?study={STUDY}&groups=Subgroups")
    page.get_by_role("textbox", name="Cut Age at").fill("40, 60")
    page.keyboard.press("Enter")
    ages = open_study(STUDY).bags["age"].astype(float)
    expect(row(page, "40 to under 60")).to_contain_text(f"{ages.between(40, 60, 'left').sum():,}")
    expect(page.get_by_text("Pooled", exact=True)).to_have_count(0)
    go_to(page, "Report")
    page.get_by_role("button", name="More settings").click()
    expect(page.get_by_role("textbox", name="Cut Age at")).to_have_value("40, 60")


def test_a_reload_and_back_keep_every_choice_and_a_subgroup_reaches_the_report(app_url, page):
    visit(page, f"{app_url}/added_value?study={STUDY}&scheme=kfold")
    choose(page, page.get_by_role("combobox", name="Lead method"), "Instance+Max")
    expect(page.locator(".answer")).to_contain_text("Instance+Max · Cross-validation")
    page.get_by_role("button", name="One subgroup").click()
    choose(page, page.get_by_role("combobox", name="Column"), "Ascites")
    expect(page.get_by_role("textbox", name="Cut Age at")).to_have_count(0)
    settle(page)
    choose(page, page.get_by_role("combobox", name="Keep"), "yes")
    cases = (open_study(STUDY).bags["ascites"] == "yes").sum()
    expect(page.locator(".answer")).to_contain_text(f"the {cases} cases")
    answer = page.locator(".answer").inner_text()
    page.reload()
    expect(page.locator(".answer")).to_have_text(answer)
    page.go_back()
    expect(page.locator(".answer")).to_contain_text(f"the {len(open_study(STUDY).bags):,} cases")
    page.go_forward()
    expect(page.locator(".answer")).to_have_text(answer)
    go_to(page, "Studies")
    go_to(page, "Report")
    expect(page.get_by_text(f"We analysed {cases} simulated cases")).to_be_visible()
    assert parse_qs(urlsplit(page.url).query)["method"] == ["instance-max"]
