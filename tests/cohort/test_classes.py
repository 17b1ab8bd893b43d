import numpy as np

from milcore.outcome import CLASS

THREE = ("benign", "borderline", "malignant")


def test_a_table_trains_on_three_classes(three_class_study):
    outcome, predictions = three_class_study.manifest.outcome, three_class_study.predictions
    assert (outcome.classes, outcome.positive) == (THREE, THREE[1:])
    assert three_class_study.bags[CLASS].value_counts().to_dict() == dict.fromkeys(THREE, 12)
    assert predictions["label"].tolist() == (predictions[CLASS] != "benign").tolist()
    np.testing.assert_allclose(predictions[outcome.risk_columns].sum(axis=1), 1, atol=1e-5)
