"""Cases go into a register, the server restarts, outcomes come from a spreadsheet, and the watch is read."""

import re
import shutil
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import milcore
from milcore.analysis.percent import format_risk
from milcore.cases.register.store import Register
from tests.browser.driving import choose, running_app, settle, visit
from tests.cases.register.filling import fill
from tests.tiny import write_cohort

pytestmark = pytest.mark.browser
SCORES = re.compile(rb'Instance.{0,2}Mean|"probability"|"attention"')


def test_cases_are_registered_and_after_a_restart_their_outcomes_reach_the_watch(
    page, tiny_study, tmp_path, monkeypatch
):
    monkeypatch.setenv("MILCORE_HOME", str(home := tmp_path / "home"))
    study = milcore.open_study(shutil.copytree(tiny_study.folder, home / "studies" / "tiny"))
    images, register = (
        write_cohort(tmp_path, patients=2, seed=2, prefix="N").with_name("images"),
        Register(study),
    )
    main, sent = page.get_by_test_id("stMain"), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: sent.append(frame)))

    def keep(patient, code):
        page.locator('input[type="file"]').set_input_files(sorted(images.glob(f"{patient}_*")))
        page.get_by_role("textbox", name="Study code").fill(code)
        page.get_by_test_id("stRadio").get_by_text("benign").click()
        expect(main).not_to_contain_text("%")
        page.get_by_role("button", name="Keep it").click()

    with running_app(home) as app:
        register.set_blinding("silent")
        visit(page, f"{app.url}/new_case?study=tiny")
        keep("N000", "A-1")
        expect(main).to_contain_text("Kept in the register as A-1")
        settle(page)
        assert not any(SCORES.search(frame) for frame in sent)
        page.get_by_role("button", name="Start another case").click()
        choose(
            page,
            page.get_by_role("combobox", name="When to show a new case's risk"),
            "After the clinician's call",
        )
        page.get_by_role("button", name="End it").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        settle(page)
        keep("N001", "a-1")
        expect(main).to_contain_text("is already in the register")
        page.get_by_role("textbox", name="Study code").fill("A-2")
        page.get_by_role("button", name="Keep it").click()
        expect(page.get_by_role("button", name="In the register")).to_be_visible()
        shown = page.locator(".risk").inner_text()
        assert any(SCORES.search(frame) for frame in sent)
        page.get_by_role("button", name="In the register").click()
        page.get_by_text("Supersede the entry of A-2").click()
        page.get_by_role("textbox", name="Study code").fill("A-3")
        page.get_by_role("textbox", name="Reason").fill("Mistyped")
        page.get_by_role("button", name="Supersede", exact=True).click()
        expect(page.get_by_text("Kept in the register as A-3")).to_be_visible()

    first, superseded, second = register.entries()
    assert (superseded.code, superseded.withdrawn, superseded.successor) == ("A-2", "Mistyped", second.id)
    assert [(e.code, e.call, e.blinding) for e in (first, second)] == [
        ("A-1", "benign", "silent"),
        ("A-3", "benign", "call"),
    ]
    assert shown == format_risk(second.risks[second.method]["shown"]["malignant"], 0.5)
    labels, _ = fill(register, 300, odds=8, pending=300)
    outcomes = {f"R{n:05}": int(label) for n, label in enumerate(labels)} | {"A-1": 1, "A-3": None}
    pd.Series(outcomes, name="Outcome").to_excel(tmp_path / "outcomes.xlsx", index_label="Patient ID")

    with running_app(home, port=urlsplit(app.url).port) as app:
        visit(page, f"{app.url}/register?study=tiny&view=Outcomes")
        expect(main).to_contain_text("302 cases: 0 with an outcome and 302 pending")
        page.locator('input[type="file"]').set_input_files(tmp_path / "outcomes.xlsx")
        page.get_by_role("button", name="Record 301 new outcomes").click()
        expect(main).to_contain_text("301 with an outcome and 1 pending")
        page.get_by_role("textbox", name="Reason").fill("No consent")
        page.get_by_role("button", name="Withdraw").click()
        page.get_by_role("button", name="Withdraw it").click()
        expect(main).to_contain_text("0 pending. Withdrawn or superseded: 2.")
        page.get_by_role("tab", name="Watch").click()
        expect(main).to_contain_text(re.compile(r"The risks since about \d+ Ju[nl] 2025 have been too low"))
        expect(page.get_by_role("button", name="Recalibrate later cases")).to_be_visible()
        settle(page)
