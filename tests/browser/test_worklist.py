"""Choosing cases: the worklist, the arrows, and lists that other pages link to."""

import re

import pytest
from playwright.sync_api import expect

from milcore.analysis.selection import Selection
from milcore.cases.case import cohort_case
from milcore.cases.worklist import Worklist, case_links
from tests.browser.driving import settle, visit

pytestmark = pytest.mark.browser


def expect_case(page, bag):
    expect(page.locator("h1")).to_have_text(f"Case {bag}")
    settle(page)


def next_case(page):
    page.locator(".st-key-case-next button:visible").click()


def test_the_arrows_follow_the_table_through_a_reload_and_a_review(page, app_url, tiny_study):
    listed = [f"P{number:03}" for number in range(35, 10, -2)]
    rows = page.locator(".worklist tbody th")
    visit(page, f"{app_url}/?study=tiny&case=nobody&scheme=loco&centre=West&range.age=50~99")
    expect(page.get_by_text("has no case nobody or centre 'West'")).to_be_visible()
    expect_case(page, "P010")
    page.get_by_role("button", name="Worklist").click()
    page.get_by_label("Search", exact=True).first.fill("north")
    page.keyboard.press("Enter")
    expect(rows).to_have_text(listed[::-1])
    page.get_by_role("dialog").get_by_text("Not reviewed").click()
    expect(page).to_have_url(re.compile("only=unreviewed"))

    heading = page.locator(".worklist thead th", has_text=re.compile(r"^\s*Age"))
    heading.get_by_role("button").click()
    expect(heading).to_have_attribute("aria-sort", "ascending")
    heading.get_by_role("button").click()
    expect(rows).to_have_text(listed)
    for _ in range(3):
        page.keyboard.press("Tab")
    page.locator(".worklist").hover()
    page.get_by_role("button", name="More filters").click()
    for key, lowest in (("ArrowRight", 51), ("ArrowLeft", 50)):
        page.get_by_role("slider").first.press(key)
        expect(page).to_have_url(re.compile(f"range.age={lowest}(~|%7E)75"))
        expect(rows).to_have_text(listed)
        settle(page)
    page.get_by_role("button", name="More filters").click()
    expect_case(page, "P010")

    rows.nth(1).click()
    expect_case(page, listed[1])
    next_case(page)
    expect_case(page, listed[2])
    page.reload()
    expect(page.locator(".st-key-case-position")).to_have_text(f"3 of {len(listed)}")
    expect(page.locator(".risk")).to_have_text(cohort_case(tiny_study, listed[2], "loco").risk().text)
    expect(page.locator(".risk-card")).to_contain_text("never saw this centre")
    page.get_by_role("button", name="Note or flag").click()
    page.get_by_placeholder("Initials (optional)").press("a")
    page.keyboard.press("Escape")
    page.locator("h1").click()
    settle(page)
    expect(page.get_by_role("radio", name="Agree").first).not_to_be_checked()
    page.keyboard.press("d")
    expect(page.get_by_role("radio", name="Disagree")).to_be_checked()
    page.keyboard.press("d")
    expect(page.locator(".st-key-case-position")).to_have_text(f"– of {len(listed) - 1}")
    next_case(page)
    expect_case(page, listed[3])

    page.get_by_role("link", name="Performance").click()  # The worklist's choices are its own.
    expect(page.locator("h1")).to_have_text("Performance")
    settle(page)
    expect(page).not_to_have_url(re.compile("scheme|search|case"))
    page.get_by_role("link", name="New case").click()
    expect(page.locator("h1")).to_have_text("New case")
    page.get_by_role("link", name=re.compile("Cases$")).click()
    expect_case(page, listed[3])
    expect(page).to_have_url(re.compile("search=north"))
    page.get_by_role("button", name="Worklist").click()
    page.get_by_role("button", name="Clear filters").click()
    expect(page.locator(f'[data-choice="case:{listed[2]}"] .review')).to_have_text("Disagree")
    expect(page.get_by_label("Search", exact=True).first).to_have_value("")


def test_a_false_positive_opens_under_its_method_and_the_arrows_stay_in_the_list(page, app_url, tiny_study):
    cases = Worklist(tiny_study, "kfold", "instance-max").cases
    threshold = cases.query("label == 0")["risk"].nlargest(3).iloc[1:].mean()
    worklist = Worklist(tiny_study, "kfold", "instance-max", threshold)
    bags = worklist.select(Selection(outcomes=("negative",), only=("wrong",), order="-risk")).index
    shown = Selection(lead="instance-max", validations=("kfold",), threshold=threshold)
    links = case_links(tiny_study, bags, shown, title="False positives")
    visit(page, app_url + links[0].removeprefix("."))
    for place, bag in enumerate(bags, 1):
        expect_case(page, bag)
        expect(page.locator(".risk-card")).to_contain_text(
            re.compile("Model was wrong.*Instance\\+Max", re.S)
        )
        expect(page.locator(".st-key-case-position")).to_have_text(f"{place} of 2")
        expect(page.locator(".st-key-case-lead")).to_contain_text("False positives · Threshold")
        page.keyboard.press("n")
    expect(page.locator(".st-key-case-next button:visible")).to_be_disabled()
    page.get_by_role("button", name="Show all cases").click()
    expect(page.locator(".st-key-case-position")).to_contain_text("of 36")
    expect_case(page, bags[-1])
