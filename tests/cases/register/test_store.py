"""The register's rules, and its analysis, on made-up risks."""

import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import milcore
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report.contents import assemble
from milcore.analysis.report.drawing import redraw
from milcore.analysis.sections.watch import follow_up_of, verdict, watch_figure
from milcore.analysis.selected import Selected
from milcore.analysis.selection import Selection
from milcore.analysis.updating import forward_in_time, propose_update
from milcore.cases.register.dataset import entries_table, prospective
from milcore.cases.register.entry import Pictures
from milcore.cases.register.reading import class_names, code_of, folder_table, read_outcomes
from milcore.cases.register.store import PAGE, DuplicateError, Register
from milcore.cases.review import database
from milcore.cases.review.database import database_path, write_transaction
from milcore.cohort import ImportChoices
from milcore.cohort.archives import scans_home
from milcore.cohort.matching.folder import ImageFolder
from milcore.errors import MilcoreError
from milcore.home.records import left_behind, records_of
from milcore.study.recalibrations import choose_recalibration, recalibrations_of, save_recalibration
from milcore.study.thresholds import THRESHOLDS, cohort_thresholds
from milcore.tables.dates import read_dates
from milcore.tables.table import read_table
from tests.cases.register.filling import entry, fill, pictures

STUDY = milcore.open_study("simulated-ovarian")


@pytest.fixture
def register():
    return Register(STUDY)


def table(*lines):
    return read_table(Path("t.csv"), "\n".join(lines).encode())


def test_the_same_code_or_picture_is_caught_until_its_entry_is_superseded(register):
    first = register.add(entry(STUDY, "007", call="benign"), pictures(1))
    register.record_outcomes({first: "malignant"})
    recoded = Pictures(("other",), (f"{int(pictures(1).fingerprints[0], 16) ^ 0xFFFF:064x}",))
    for code, images, message in (("7", pictures(2), "'7' is already"), ("8", recoded, "under '007'")):
        with pytest.raises(DuplicateError, match=message):
            register.add(entry(STUDY, code), images)
    with pytest.raises(MilcoreError, match="Give a reason"):
        register.add(entry(STUDY, "7"), pictures(2), supersedes=first)
    register.add(
        entry(STUDY, "7", 0.9, call="malignant"), pictures(2), supersedes=first, reason="Wrong files"
    )
    old, new = register.entries()
    assert (old.withdrawn, old.successor, new.call, new.outcome) == (
        "Wrong files",
        new.id,
        "benign",
        "malignant",
    )
    assert prospective(register).cases["probability"].tolist() == [0.9]


def test_a_training_patient_is_caught_by_code_or_by_picture(register):
    seen = Pictures(("recoded",), (STUDY.images["fingerprint"].iloc[-1],))
    for code, images in (("sim0001", pictures(1)), ("new", seen)):
        with pytest.raises(MilcoreError, match="in training"):
            register.add(entry(STUDY, code), images)


def test_a_model_or_a_validation_knows_the_training_patients_while_their_study_is_here():
    for changes in ({"model_only": True}, {"trained_on": STUDY.manifest.id, "id": "0"}):
        other = copy(STUDY)
        other.manifest = STUDY.manifest.model_copy(update=changes)
        with pytest.raises(MilcoreError, match="in training"):
            Register(other).add(entry(STUDY, "SIM0001"), pictures(1))


def test_a_successor_keeps_the_outcome_and_the_tables_columns_only_under_the_same_code(register):
    first = entry(STUDY, "P2-OD", center="Leuven", columns={"age": "50", "birads": "4a"})
    number = register.add(replace(first, patient="P2"), pictures(1))
    register.record_outcomes({number: "malignant"})
    with pytest.raises(MilcoreError, match="neither the code nor a picture"):
        register.add(entry(STUDY, "P3"), pictures(2), supersedes=number, reason="Wrong files")
    for code, expected in (
        ("p2-od", ("P2", "Leuven", {"birads": "4a"}, "malignant")),
        ("P3", ("P3", "", {}, "")),
    ):
        number = register.add(entry(STUDY, code), pictures(2), supersedes=number, reason="Wrong files")
        new = register.entry(number)
        assert (new.patient, new.center, new.columns, new.outcome) == expected


def test_the_revision_tells_every_change_though_erased_rows_give_their_numbers_back(register):
    number, demo = register.add(entry(STUDY, "A"), pictures(1)), Register(STUDY, is_demo=True)
    fill(demo, 1)
    before = register.revision()
    demo.remove()
    register.record_outcomes({number: "benign"})
    assert register.revision() != before


def test_the_folders_inside_a_lone_patients_are_not_taken_for_patients(tmp_path):
    for series in ("S1", "S2"):
        (folder := tmp_path / "week" / "P1" / series).mkdir(parents=True)
        Image.new("L", (8, 8)).save(folder / "1.png")
    with pytest.raises(MilcoreError, match="holds only 'P1'"):
        folder_table(ImageFolder(tmp_path / "week"))
    uploaded = shutil.copytree(tmp_path / "week", scans_home() / "upload")
    assert folder_table(ImageFolder(uploaded)).cells["patient"].tolist() == ["S1", "S2"]


def test_nothing_can_be_edited_and_a_corrected_outcome_keeps_its_history(register):
    number = register.add(entry(STUDY, "A"), pictures(1))
    register.record_outcomes({number: "benign"})
    with pytest.raises(MilcoreError, match="Give a reason"):
        register.record_outcomes({number: "malignant"})
    register.record_outcomes({number: "malignant"}, reason="Final histology")
    assert [row["outcome"] for row in register.history(number)] == ["benign", "malignant"]
    register.withdraw(number, "No consent")
    for name in ("entries", "pictures", "outcomes", "withdrawals"):
        for statement in (f"DELETE FROM register_{name}", f"UPDATE register_{name} SET rowid = 9"):
            with pytest.raises(sqlite3.IntegrityError), write_transaction() as db:
                db.execute(statement)
    assert (register.counts().total, register.counts().standing) == (1, 0)


def test_two_writers_lose_nothing_and_double_nothing(register):
    def write(numbers):
        for n in numbers:
            with suppress(DuplicateError):
                Register(STUDY, is_demo=False).add(entry(STUDY, f"C{n}"), pictures(n))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, (range(6), range(7, -1, -1))))
    assert sorted(stored.code for stored in register.entries()) == [f"C{n}" for n in range(8)]


def test_a_silent_trial_gives_out_no_risk_until_the_outcome_is_in_or_it_ends(register):
    register.set_blinding("silent")
    _, known = (register.add(entry(STUDY, f"C{n}", 0.8, zone="rule-in"), pictures(n)) for n in range(2))
    register.record_outcomes({known: "benign"})
    assert [(bool(e.risks), e.zone) for e in register.page("all")[0]] == [(True, "rule-in"), (False, "")]
    assert entries_table(register)["probability_gated"].isna().tolist() == [True, False]
    levels = follow_up_of(prospective(register)).blocks[1].frame
    assert levels[["Risk", "Pending"]].to_numpy().tolist() == [
        ["60% or more", "0 (0%)"],
        ["Hidden", "1 (100%)"],
    ]
    register.set_blinding("open")
    assert milcore.register_show(STUDY).cases["probability"].tolist() == [0.8, 0.8]


def test_pending_cases_are_paged_oldest_first(register):
    fill(register, 120, pending=70)
    entries, count = register.page("pending", 1)
    assert (count, [stored.code for stored in entries]) == (70, [f"R{n:05}" for n in range(50 + PAGE, 120)])
    assert register.page("all", search="r0011")[1] == 10


def test_outcomes_are_read_in_any_of_their_words(register):
    codes = ("7", "P2-OD", "P2-OS", "P3")
    for n, code in enumerate(codes):
        register.add(replace(entry(STUDY, code), patient=code.split("-")[0]), pictures(n))
    given = table("Patient ID;eye;Outcome", "007;;1", "p2;OS;Benign.", "P3;;pending", "P9;;no")
    outcomes = read_outcomes(register, given, ImportChoices())
    outcomes.record(register)
    assert [stored.outcome for stored in register.entries()] == ["malignant", "", "benign", ""]
    assert "'P9'" in outcomes.notes[-1]
    assert read_outcomes(register, given, ImportChoices()).summary == "0 new outcomes and 0 corrections"
    for rows, message in (
        (["P2,1"], "could be 'P2-OD' or 'P2-OS'"),
        (["P3,borderline"], "row 2.*neither 'benign' nor 'malignant'"),
        (["P3,1", "P3,0"], "rows 2 and 3"),
        (["X,1"], "none of 'X'"),
    ):
        with pytest.raises(MilcoreError, match=message):
            read_outcomes(register, table("patient,label", *rows), ImportChoices())
    assert [code_of("P1", bag) for bag in ("P1", "OD", "P1-OD", "P12")] == ["P1", "P1-OD", "P1-OD", "P1-P12"]


def test_outcomes_keep_the_groups_and_the_codes_of_training():
    def read(labels, choices=None, **settings):
        study = copy(STUDY)
        changes = {"recipe": STUDY.manifest.recipe.changed(settings), "label_names": ("low", "high")}
        study.manifest = STUDY.manifest.model_copy(update=changes | {"classes": None})
        given = table("patient,label", *(f"P,{label}" for label in labels))
        return class_names(study, given, "label", ImportChoices.of(choices)).tolist()

    assert read("abc", classes="low=a+b,high=c") == ["low", "low", "high"]
    assert read("012", classes="low=0+1,high=2") == ["low", "low", "high"]
    assert read("ax", {"positive": "x"}, classes="low=a+b,high=c") == ["low", "high"]
    assert read("12", {"negative": "1"}, positive="2") == read("01") == ["low", "high"]
    for choices, settings in (({}, {"positive": "2"}), ({"positive": "2"}, {})):
        with pytest.raises(MilcoreError, match="'1' is neither"):
            read("12", choices, **settings)


@pytest.mark.parametrize(
    "cells",
    [
        ("2026-03-06 10:30", "20260313"),
        ("6.3.2026", "13.03.26"),
        ("06/03/2026", "13/03/2026"),
        ("3/6/26", "3/13/26"),
    ],
)
def test_dates_are_read_as_people_write_them(cells):
    given = table("patient,date", *(f"P,{cell}" for cell in (*cells, "")))
    assert read_dates(given, "date").tolist() == ["2026-03-06", "2026-03-13", ""]


@pytest.mark.parametrize(("cell", "message"), [("06/03/2026", "may be"), ("2206-03-06", "no likely date")])
def test_a_doubtful_date_is_refused(cell, message):
    with pytest.raises(MilcoreError, match=f"row 2.*{message}"):
        read_dates(table("patient,date", f"P,{cell}"), "date")


@pytest.mark.slow
def test_the_report_is_a_prospective_validation_with_the_call_beside_it(register):
    labels, risks = fill(register, 160, pending=10)
    dataset = PredictionSet.from_register(prospective(register))
    selected = Selected(dataset, Selection(methods=(STUDY.lead,), resamples=20))
    assert [series.method for series in selected.series] == [STUDY.lead, "Clinician's call"]
    auroc = selected.evaluate(selected.series[0], ["auroc"]).metrics["auroc"].estimate
    assert auroc == pytest.approx(roc_auc_score(labels[:150], risks[:150]))
    report = assemble(selected)
    sections = {section.title: section for section in (*report.methods, *report.results)}
    assert "prospective validation" in sections["Validation"].blocks[0]
    assert ["Left out: Outcome pending", 10, 10] in sections["Participants"].blocks[
        -1
    ].frame.to_numpy().tolist()
    assert "150 have an outcome. That is" in str(sections["Follow-up"].answers[0])
    assert str(sections["The watch"].answers[0]).startswith("No change")
    assert len(redraw(watch_figure(dataset.register)).axes) == 3


def test_a_signal_leads_to_a_recalibration_for_later_cases_only(register):
    _, risks = fill(register, 600, odds=5)
    cases = prospective(register)
    assert {signal.direction for signal in cases.signals} == {"up"}
    assert "2025-06-01" < cases.signals[0].since < "2025-07-20" < cases.signals[-1].date
    assert "have been too low" in verdict(cases)
    update = propose_update(cases)
    assert update.helps
    assert update.fit.methods[STUDY.lead].apply([0.5])[0] == pytest.approx(5 / 6, abs=0.06)
    raw = milcore.thresholds(STUDY, rule_out=0.1, save=True).thresholds
    save_recalibration(STUDY, update.fit)
    [saved] = THRESHOLDS.listed(STUDY).usable
    THRESHOLDS.save(STUDY, replace(saved, recalibration=update.fit.fingerprint(STUDY.lead)))
    assert cohort_thresholds(STUDY, STUDY.lead) == raw
    assert choose_recalibration(STUDY, None).recalibration == update.fit
    assert prospective(register).cases["probability"].tolist() == risks.tolist()


def test_no_case_is_recalibrated_by_its_own_outcome_or_a_later_one():
    random = np.random.default_rng(0)
    risks, labels = random.random(80), random.integers(0, 2, 80)
    before, after = (
        forward_in_time(y, np.c_[1 - risks, risks], "intercept")[:, 1]
        for y in (labels, np.r_[labels[:40], np.ones(40)])
    )
    assert np.isnan(before[:20]).all()
    assert (before[20:60] == after[20:60]).all()
    assert (before[60:] < after[60:]).all()


def test_a_few_cases_give_no_reassurance(register):
    fill(register, 5)
    assert verdict(prospective(register)).startswith("It is too early")
    assert "unfamiliar" not in verdict(prospective(register))


def test_unfamiliar_images_signal_with_no_outcome(register):
    fill(register, 200, pending=200)
    cases = prospective(register)
    assert verdict(cases).endswith("have not become common.")
    odd = replace(cases, cases=cases.cases.assign(unfamiliar=[0] * 100 + [1] * 100))
    assert "the images since about 2 Jul 2025 have been often unfamiliar" in verdict(odd)


def test_the_simulated_year_stays_apart_and_can_be_removed(register):
    demo = Register(STUDY, is_demo=True)
    fill(demo, 300, odds=8)
    register.add(entry(STUDY, "R00001"), pictures(1))
    assert (prospective(demo).simulated, prospective(register).simulated) == (True, False)
    save_recalibration(STUDY, propose_update(prospective(demo)).fit)
    assert recalibrations_of(STUDY).default is None
    demo.remove()
    assert (demo.counts().total, register.counts().total, recalibrations_of(STUDY).usable) == (0, 1, ())
    with pytest.raises(sqlite3.IntegrityError):
        register.remove()


def test_restoring_an_older_database_neither_deletes_nor_swaps_kept_images(register):
    register.add(entry(STUDY, "A"), pictures(1))
    older = database_path().read_bytes()
    number = register.add(entry(STUDY, "B"), pictures(2), images=b"B")
    register.add(entry(STUDY, "C"), pictures(3))
    newer = database_path().read_bytes()

    database_path().write_bytes(older)
    assert register.add(entry(STUDY, "D"), pictures(4)) == number
    register.add(entry(STUDY, "E"), pictures(5), images=b"E")
    assert kept_images(register) == {"E": b"E"}
    database_path().write_bytes(newer)
    assert kept_images(register) == {"B": b"B"}
    assert left_behind().described == ["The images kept with 1 registered case."]


def kept_images(register):
    return {own.code: own.images_file.read_bytes() for own in register.entries() if own.images_file.exists()}


def test_images_that_were_filed_under_an_entrys_number_stay_its_own(register, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:7])
        with write_transaction() as db:
            origin = {"register": register.keys[0], "code_key": "a", "blinding": "open", "at": database.now()}
            number = database.insert(db, "register_entries", entry(STUDY, "A").row | origin)
    (folder := database_path().with_name("register")).mkdir()
    (folder / f"{number}.zip").write_bytes(b"A")
    assert (kept_images(register), left_behind().described) == ({"A": b"A"}, [])
    records_of(STUDY).erase()
    assert list(folder.iterdir()) == []


def test_deleting_a_study_names_its_register_and_no_export_holds_it(register, tmp_path):
    register.add(entry(STUDY, "SECRET-1"), pictures(1), images=b"SECRET-1")
    assert records_of(STUDY).described == ["A register of 1 case.", "The images kept with 1 registered case."]
    with zipfile.ZipFile(milcore.export_study(STUDY, tmp_path / "model.zip", model_only=True)) as file:
        assert not any(b"SECRET-1" in file.read(name) for name in file.namelist())
    assert pd.isna(milcore.register_show(STUDY).cases["label"][0])
