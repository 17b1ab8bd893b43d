"""More than two classes: the view, and the sections that see every class."""

from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from milcore.analysis.comparators import score_columns
from milcore.analysis.grouping import subgroup_columns
from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.selected import Selected, applicable
from milcore.analysis.selection import Selection
from milcore.cases.worklist import Worklist
from milcore.errors import MilcoreError
from milcore.outcome import CLASS


@pytest.fixture(scope="module")
def dataset(three_class_study):
    return PredictionSet.from_study(three_class_study)


@pytest.mark.parametrize("positive", [(), ("malignant",), ("benign", "malignant")])
def test_a_view_sums_the_risks_of_its_classes(dataset, positive):
    selection = Selection(positive=positive)
    assert Selection.from_query(parse_qs(urlsplit(selection.address()).query)) == selection
    selected, names = Selected(dataset, selection), positive or ("borderline", "malignant")
    for series in selected.every:
        rows = series.rows
        assert rows["label"].tolist() == rows[CLASS].isin(names).tolist()
        assert np.allclose(rows["probability"], sum(rows[f"probability_{name}"] for name in names))
        assert ("threshold" in rows) <= (not positive)
    assert selected.dataset.label_names[1] == " or ".join(names)
    assert selected.with_context(rows[["id"]])["positive"].eq(" or ".join(names)).all()
    assert Selected(dataset, selection).dataset is selected.dataset


def test_a_view_that_the_data_lack_is_dropped_with_its_thresholds(dataset):
    for positive in (("cyst",), dataset.outcome.classes):
        kept, dropped = applicable(Selection(positive=positive, threshold=0.2), dataset)
        assert kept == Selection()
        assert positive[0] in dropped[0]
        with pytest.raises(MilcoreError, match="borderline"):
            Selected(dataset, Selection(positive=positive))


def test_classes_and_their_risks_are_no_subgroups_or_scores(dataset):
    offered = {*subgroup_columns(dataset), *score_columns(dataset), *dataset.cases}
    assert not offered & {CLASS, *dataset.outcome.risk_columns}


def test_the_worklist_filters_by_class_under_any_view(three_class_study):
    study = three_class_study.viewing(["malignant"])
    assert study is three_class_study.viewing(["malignant"])
    assert study.viewing(()) is three_class_study
    listed = Worklist(study, "kfold", study.lead).select(Selection(outcomes=("borderline",)))
    assert set(listed.index) == set(study.bags["bag"][study.bags[CLASS] == "borderline"])
    assert not listed["label"].any()
