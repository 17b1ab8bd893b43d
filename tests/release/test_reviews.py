"""The reviews and reader studies that the release stored, also on a shipped study that has been rebuilt."""

import pytest

import milcore
from milcore.access import ReaderPass
from milcore.analysis.percent import format_risk
from milcore.cases.readers import organising
from milcore.cases.readers.participant import Answer, Participant, ReaderTask
from milcore.cases.readers.reader_study import has_same_model, reader_studies
from milcore.cases.readers.responses import responses
from milcore.cases.review import reviews
from milcore.cases.review.exchange import export_reviews, import_reviews
from milcore.cases.review.wording import describe
from milcore.study import ImageLibrary
from tests.release.fixtures import EXPECTED


@pytest.mark.parametrize(("name", "used"), EXPECTED["used"].items())
def test_a_review_shows_with_the_risk_that_was_judged(root, monkeypatch, name, used):
    study, bag = milcore.open_study(name), used["bag"]
    saved = reviews.review(study, bag)
    [verdict], [note] = saved.verdicts, saved.notes
    assert (verdict.value, verdict.author, note.value, saved.flagged) == ("disagree", "R1", "A note.", (0,))
    words = describe(verdict, study.manifest.label_names)
    assert format_risk(used["judged_risk"]) in words
    is_rebuilt = study.scores(bag).probability("instance-mean") != pytest.approx(
        used["judged_risk"], abs=1e-5
    )
    assert ("an earlier build" in words) == is_rebuilt
    status = reviews.statuses(study, "instance-mean", "kfold")[bag]
    assert status == f"{'Verdict on another call' if is_rebuilt else 'Disagree'}, flagged, note"

    exported = export_reviews(study)
    monkeypatch.setenv("MILCORE_HOME", str(root / "another-home"))
    import_reviews(study, exported)
    assert reviews.review(study, bag) == saved


@pytest.mark.parametrize(("name", "used"), EXPECTED["used"].items())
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
