"""The reviews and reader studies that a release stored, also on a shipped study that has been rebuilt."""

import pytest

import milcore
from milcore.access import ReaderPass, verify_reader
from milcore.analysis.percent import format_risk
from milcore.cases.readers import organising
from milcore.cases.readers.participant import Answer, Participant, ReaderTask
from milcore.cases.readers.reader_study import has_same_model, reader_studies, responses
from milcore.cases.register.store import Register
from milcore.cases.review import reviews
from milcore.cases.review.exchange import export_reviews, import_reviews
from milcore.cases.review.history import describe
from milcore.study import ImageLibrary
from tests.cases.register.filling import entry, pictures
from tests.release.fixtures import since

each_study = pytest.mark.parametrize("name", ["frozen", "simulated-ovarian"])


@pytest.fixture
def used(expected, name):
    return expected["used"][name]


@each_study
def test_a_review_shows_with_the_risk_that_was_judged(another_home, name, used):
    study, bag = milcore.open_study(name), used["bag"]
    saved = reviews.review(study, bag)
    [verdict], [note] = saved.verdicts, saved.notes
    assert (verdict.value, verdict.author, note.value, saved.flagged) == ("disagree", "R1", "A note.", (0,))
    words = describe(verdict, study.manifest.label_names)
    assert format_risk(used["judged_risk"]) in words
    risk = study.scores(bag).probability("instance-mean")
    is_rebuilt = used.get("build", study.manifest.build) != study.manifest.build
    is_rebuilt |= risk != pytest.approx(used["judged_risk"], abs=1e-5)
    assert ("an earlier build" in words) == is_rebuilt
    status = reviews.statuses(study, "instance-mean", "kfold")[bag]
    assert status == f"{'Verdict on another call' if is_rebuilt else 'Disagree'}, flagged, note"

    exported = export_reviews(study)
    another_home()
    import_reviews(study, exported)
    assert reviews.review(study, bag) == saved


@each_study
def test_an_unfinished_reader_study_goes_on_with_its_own_risks(root, name, used):
    [trial] = reader_studies(milcore.open_study(name))
    participant = Participant(ReaderPass(used["reader_study"], used["reader_keys"][1]))
    study, step = participant.find_study(), participant.next_step()
    assert (study.name, step) == (name, ReaderTask(2))
    images = participant.images(2, ImageLibrary(study))
    participant.answer(step, Answer(1, 2))
    advice = participant.advice(2, study)
    assert (
        len(advice.image_risks) == len(images) if has_same_model(trial, study) else advice.image_risks is None
    )

    organising.close(trial.id)
    table = responses(trial.id)
    assert table["rating"].tolist() == [8, 9, 3, 9] * 2 + [3, 9, 7]
    assert table["model_risk"].iloc[-1] == advice.risk


@since("1fd13d1")
@each_study
def test_readers_links_still_open_their_parts_unless_they_were_removed(root, used):
    *links, removed = map(verify_reader, used["reader_tokens"])
    assert [(Participant(link).name, Participant(link).finished) for link in links] == [("R1", 4), ("R2", 1)]
    with pytest.raises(milcore.MilcoreError, match="no longer works"):
        Participant(removed)


@since("1fd13d1")
def test_a_closed_reader_study_keeps_its_answers(root, expected):
    [trial], then = reader_studies(milcore.open_study("clinical")), expected["clinical"]
    assert trial.closed
    assert trial.id == then["reader_study"]
    assert responses(trial.id)[list(then["answers"])].to_dict("list") == then["answers"]


@since("1fd13d1")
def test_reviews_that_the_release_exported_are_imported_once(root, another_home):
    study = milcore.open_study("clinical")
    saved = reviews.review(study, "P003")
    assert [(change.value, change.author) for change in saved.history] == [("agree", "R1"), ("A note.", "R2")]
    another_home()
    assert [import_reviews(study, (root / "reviews.json").read_bytes()) for _ in range(2)] == [2, 0]
    assert reviews.review(study, "P003") == saved


def test_the_upgraded_database_takes_a_register(root):
    register = Register(study := milcore.open_study("frozen"))
    register.record_outcomes({register.add(entry(study, "N1"), pictures(1)): "malignant"})
    assert milcore.register_show(study).cases[["id", "label"]].to_numpy().tolist() == [["N1", 1]]
    assert reviews.reviews(study)
