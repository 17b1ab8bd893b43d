"""Batches that are really scored, by the tiny study."""

import subprocess
import sys
import time

import pandas as pd
import pytest
from PIL import Image

import milcore
from milcore.cases.register import worker
from milcore.cases.register.dataset import prospective
from milcore.cases.register.reading import class_names, read_batch
from milcore.cases.register.store import Register
from milcore.cohort import ImportChoices
from milcore.cohort.matching.folder import ImageFolder
from milcore.cohort.simulate.ovarian import year
from milcore.errors import MilcoreError
from milcore.home.records import left_behind
from milcore.pipelines.jobs.job import Batch, register_job
from milcore.pipelines.jobs.worker import run
from milcore.study.recalibrations import RAW
from milcore.tables.table import read_table
from tests.running import milcore_command, milcore_json
from tests.tiny import write_cohort


@pytest.fixture(scope="module")
def new_cohort(tmp_path_factory):
    return write_cohort(tmp_path_factory.mktemp("new"), patients=18, seed=1, prefix="N")


def test_weekly_batches_give_the_external_validations_own_numbers(tiny_study, new_cohort, tmp_path, capsys):
    rows, week = pd.read_csv(new_cohort), new_cohort.with_name("week.csv")
    rows.loc[rows["patient"] == "N017", "label"] = ""
    rows.to_csv(table := new_cohort.with_name("one-pending.csv"), index=False)
    external = milcore.validate(tiny_study, table, tmp_path / "external")
    assert "The outcome of 1 more case was pending" in " ".join(external.manifest.warnings)
    for number, cases in rows.groupby(rows["patient"].str[1:].astype(int) // 6):
        cases.drop(columns="label").assign(date=f"{6 + 7 * number}.3.2026").to_csv(week, index=False)
        assert milcore_command(capsys, "register", "add", tiny_study.folder, week)[:2] == (
            0,
            "Registered 6 cases.\n",
        )
    assert "17 new outcomes" in milcore_command(capsys, "register", "outcomes", tiny_study.folder, table)[1]

    ours, theirs = (
        frame.set_index(["method", "id"]).sort_index()[["label", "probability", "threshold", "center", "age"]]
        for frame in (prospective(Register(tiny_study)).predictions, external.predictions)
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-5, check_dtype=False)
    results = milcore_json(capsys, "evaluate", tiny_study.folder, "--register", "--resamples", 20)["results"]
    for result, expected in zip(results, milcore.evaluate(external, resamples=20), strict=True):
        assert result["validation"] == "prospective"
        assert result["metrics"]["brier"]["upper"] == pytest.approx(expected.metrics["brier"].upper, abs=1e-5)
    shown = milcore_json(capsys, "register", "show", tiny_study.folder)
    assert (shown["pending"], shown["signals"]) == (1, [])
    assert left_behind().described == [], "Its study was in no list"
    assert [(c["id"], c["date"], c["label"]) for c in shown["cases"][::17]] == [
        ("N000", "2026-03-06", 1),
        ("N017", "2026-03-20", None),
    ]


def test_a_folder_is_registered_but_for_the_cases_that_cannot_be(
    tiny_study, tiny_cohort, new_cohort, tmp_path
):
    new, old = new_cohort.parent / "images", tiny_cohort.parent / "images"
    files = {"A/1.png": new / "N000_0.png", "B/1.bmp": new / "N000_0.png", "C/1.png": old / "P001_0.png"}
    for name, source in (files | {"D/1.png": new / "N001_0.png"}).items():
        (path := tmp_path / "week" / name).parent.mkdir(parents=True)
        Image.open(source).save(path)
    (tmp_path / "week/D/2.png").write_bytes((new / "N001_1.png").read_bytes()[:200])
    added, register = (
        milcore.register_add(tiny_study, tmp_path / "week", keep_images=True),
        Register(tiny_study),
    )
    assert added.codes == ["A"]
    for message in (
        "'B' is already in the register, under 'A'",
        "'C' in training",
        "'D' has a file that cannot",
    ):
        assert any(message in refusal for refusal in added.refused)
    [kept] = register.entries()
    again = milcore.predict(tiny_study, kept.images_file).probabilities[kept.method]
    assert again == pytest.approx(kept.risks[kept.method]["shown"]["malignant"], abs=1e-5)
    for blinding, case, message in (("silent", "A", "silent trial"), ("call", "C", "clinician's call")):
        register.set_blinding(blinding)
        with pytest.raises(MilcoreError, match=message):
            milcore.predict(tiny_study, tmp_path / "week" / case)
    assert milcore.predict(tiny_study, tmp_path / "week/A").lead == kept.method
    register.withdraw(kept.id, "No consent")
    assert milcore.register_add(tiny_study, tmp_path / "week", choices={"leave_out": "B"}).known == ["A"]


def test_a_kill_loses_no_entry_and_doubles_none(tiny_study, new_cohort):
    cohort = read_batch(tiny_study, read_table(new_cohort), ImageFolder(new_cohort.parent), ImportChoices())
    job, register = (
        register_job(Batch(study=tiny_study.folder, keep_images=True), cohort),
        Register(tiny_study),
    )
    process = subprocess.Popen([sys.executable, "-m", worker.__name__, job.folder])
    while process.poll() is None and register.counts().total < 2:
        time.sleep(0.02)
    process.kill()
    process.wait()
    before = register.entries()
    assert 2 <= len(before) < 18
    assert job.status().state == "failed"
    run(job, worker.fill_register)
    assert job.status().message.startswith(f"Registered {18 - len(before)} cases. Registered before")
    assert register.entries()[: len(before)] == before
    assert [entry.code for entry in register.entries()] == cohort.bags["bag"].tolist()
    assert all(entry.images_file.is_file() for entry in register.entries())


def test_the_simulated_year_is_drawn_and_scored_apart(tiny_study, monkeypatch):
    monkeypatch.setattr(year, "PATIENTS", 2)
    run(
        job := register_job(Batch(study=tiny_study.folder, is_demo=True, recalibration=RAW), None),
        worker.fill_register,
    )
    assert job.status().message.startswith("Registered 2 cases.")
    entries = Register(tiny_study, is_demo=True).entries()
    assert [entry.columns["scanner"] for entry in entries] == ["Scanner 1", "Scanner 7"]
    assert all(entry.outcome and entry.simulated for entry in entries)
    assert Register(tiny_study).counts().total == 0


def test_a_borderline_tumour_of_the_simulated_year_is_one_to_a_study_that_knows_them(tmp_path, monkeypatch):
    monkeypatch.setattr(year, "PATIENTS", 40)
    monkeypatch.setattr(year, "MOST_IMAGES", 0)
    outcomes = read_table(year.write_year(tmp_path, lambda _: None)[1])
    two, three = (
        class_names(study, outcomes, worker.outcome_column(study), ImportChoices())
        for study in map(milcore.open_study, ("simulated-ovarian", "simulated-ovarian-kinds"))
    )
    assert "borderline" in set(three)
    assert two.tolist() == three.replace("borderline", "malignant").tolist()
