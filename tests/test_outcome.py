import json
import shutil
from datetime import date

import pytest

from milcore.cases.register.store import Register
from milcore.cases.review import reviews
from milcore.cases.review.history import Call
from milcore.outcome import Outcome
from milcore.stats.triage import Targets, Thresholds
from milcore.study import Study
from milcore.study.thresholds import THRESHOLDS, SavedThresholds, thresholds_for, why_unapplied
from tests.cases.register.filling import entry, pictures


@pytest.mark.parametrize(
    ("classes", "positive", "sides"),
    [
        ("abcd", "d", ("a or b or c", "d")),
        ("abcde", "", ("a", "not a")),
        ("abcdefg", "abc", ("neither a, b nor c", "a or b or c")),
        ("abcdef", "cdef", ("a or b", "neither a nor b")),
        (["a or b", *"cdef"], "", ("a or b", "neither a nor b")),
        (["not a or b", "a or b"], "", ("not a or b", "a or b")),
    ],
)
def test_a_side_is_named_by_its_classes_or_by_the_few_that_it_lacks(classes, positive, sides):
    assert Outcome.of(classes, positive).label_names == sides


def test_what_was_stored_for_not_a_or_b_is_for_neither(three_class_study, tmp_path, monkeypatch):
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    stored = ("not borderline or malignant", "borderline or malignant")
    path = shutil.copytree(three_class_study.folder, tmp_path / "six") / "study.json"
    document = json.loads(path.read_text()) | {"label_names": stored}
    document["classes"]["classes"] += ["cyst", "dermoid", "fibroma"]
    path.write_text(json.dumps(document))
    study, earlier = Study(path.parent), Study(path.parent)
    earlier.manifest = earlier.manifest.model_copy(update={"label_names": stored})
    assert study.manifest.label_names == ("neither borderline nor malignant", stored[1])

    rule = Thresholds(0.2, None), Targets(rule_out=0.2)
    saved = SavedThresholds("gated", stored, None, study.manifest.build, *rule, 36, 24, "", "", date.today())
    THRESHOLDS.save(earlier, saved)
    assert thresholds_for(study, "gated") == saved
    assert "for the risk of “borderline or malignant”" in why_unapplied(study.viewing(["cyst"]), "gated")

    call = Call("gated", "kfold", 0.2, 0.5)
    reviews.set_verdict(earlier, "P000", "agree", call)
    assert reviews.review(study, "P000").verdict_on(call)

    Register(earlier).add(entry(earlier, "N1", call=stored[0]), pictures(1))
    assert Register(study).entries()[0].call == "neither borderline nor malignant"
