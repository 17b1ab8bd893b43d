import pandas as pd
import pytest

from milcore.analysis.prediction_set import PredictionSet
from milcore.analysis.report.methods_text import methods_sections
from milcore.analysis.report.model_text import model_sections
from milcore.mil.methods import METHODS
from milcore.mil.recipe import Augmentation, load_recipe
from tests.analysis.studies import made_up_manifest, made_up_study
from tests.analysis.tables import dataset_of, selected_of, simulated_table


def text_of(sections):
    return " ".join(section.blocks[0] for section in sections)


def items_of(sections):
    return {item for section in sections for item in section.items}


STILLS = pd.DataFrame({"bag": ["A", "A", "B"], "path": ["a1", "a2", "b"], "cropped": "0"})
CLIPS = STILLS.assign(frames=["0 4 8", "", "1 2"], cropped=["1", "0", "1"])


def described(recipe, images=CLIPS, **changes):
    return model_sections(made_up_manifest(recipe, **changes), images, list(METHODS), list(recipe.validation))


@pytest.mark.parametrize(
    ("recipe", "said", "unsaid"),
    [
        ("fast", ["dinov2-small, pretrained and kept frozen", "ridge", "No correction"], ["SGD", "augment"]),
        (
            "ovarian-ultrasound",
            ["SGD (momentum 0.9, learning rate 0.0005", "up to 64 images", "elastic", "leave-one-centre-out"],
            ["ridge", "tuning", "mirrored"],
        ),
        (
            "radial-oct",
            ["AdamW", "batches of 6 cases", "best AUPRC", "each scan angle", "weighted inversely", "seed 42"],
            ["leave-one-centre-out", "No correction", "elastic"],
        ),
    ],
)
def test_each_recipe_is_described_as_it_is(recipe, said, unsaid):
    text = text_of(described(load_recipe(recipe)))
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


@pytest.mark.parametrize(("version", "is_shrunk"), [("0.1.0", False), ("0.2.0", True), ("0.10.0", True)])
def test_a_study_is_described_by_the_solver_that_fitted_it(version, is_shrunk):
    text = text_of(described(load_recipe("fast"), versions={"milcore": version}))
    assert ("scaled about" in text, "its own evidence" in text) == (is_shrunk, is_shrunk)
    assert ("started from mean pooling" in text) != is_shrunk


def test_every_setting_that_shapes_a_model_changes_the_text():
    base = load_recipe("radial-oct")
    changes = {"encoder": "resnet18", "pretrained": False, "freezing": "partial", "features": "blocks"}
    changes |= {"mirror": True, "hidden": "64", "dropout": 0.2, "attention_width": 9, "optimiser": "sgd"}
    changes |= {"angle_encoding": "learned", "epochs": 7, "learning_rate": 0.1, "weight_decay": 0.5}
    changes |= {"batch_bags": None, "class_weights": False, "early_stopping": "log-loss", "patience": 3}
    changes |= {"validation": "loco", "folds": 4, "seed": 1, "split_seed": 2, "normalisation": "z-score"}
    changes |= {"preprocessing.size": 96, "preprocessing.crop": "0,0.1,1,1", "preprocessing.max_frames": 3}
    for key, value in base.augmentation:
        changes[f"augmentation.{key}"] = (
            not value if isinstance(value, bool) else 1 if key == "drop_images" else 0.15
        )
    assert len(changes) > len(Augmentation.model_fields)
    before = text_of(described(base))
    assert [key for key in changes if text_of(described(base.changed({key: changes[key]}))) == before] == []


def test_clips_frames_and_crops_are_claimed_only_where_there_were_some():
    recipe = load_recipe()
    stills, clips = (described(recipe, images)[0].blocks[0] for images in (STILLS, CLIPS))
    assert stills.startswith("No image was cropped. Each image was resized")
    assert "frame" not in stills
    assert "(5 frames of 2 clips)" in clips
    assert "Of 3 images, 2 were cropped" in clips
    older = recipe.changed({"preprocessing.version": 1})
    unrecorded = described(older, STILLS.assign(path="cine").drop(columns="cropped"))[0].blocks[0]
    assert "each counted as an image. Where a scan region was found" in unrecorded


def test_an_external_validation_claims_no_cross_validation():
    sections = described(load_recipe(), trained_on="feed", validations=("external",))
    assert "study feed" in text_of(sections)
    assert "5-fold" not in text_of(sections)
    assert items_of(sections) & {"12a", "12g"} == {"12g"}


def test_a_table_is_described_only_by_what_it_shows():
    dataset = dataset_of(simulated_table(60))
    sections = methods_sections(selected_of(dataset))
    assert "does not record how they were modelled" in text_of(sections)
    assert "restricted to" not in text_of(sections)
    assert items_of(sections) == {"6a", "12d", "12e", "15"}

    choices = {"centres": ("North",), "folds": ("1", "2"), "recalibration": "intercept", "threshold": 0.2}
    sections = methods_sections(selected_of(dataset, **choices))
    for phrase in (
        "8 cases",
        "restricted to North, Fold 1 and Fold 2",
        "above 20%",
        "recalibrated (intercept update)",
    ):
        assert phrase in text_of(sections)
    assert items_of(sections) == {"6a", "12e", "12f", "15"}


def test_a_studys_threshold_is_named_only_while_it_is_used(tmp_path):
    dataset = PredictionSet.from_study(made_up_study(tmp_path / "study", "vit", threshold="youden"))
    text = text_of(methods_sections(selected_of(dataset)))
    assert "300 cases of 150 patients" in text
    assert "Youden" in text
    assert "Youden" not in text_of(methods_sections(selected_of(dataset, threshold=0.3)))


def test_triage_has_its_own_methods_only_once_thresholds_are_chosen():
    def triage(**choices):
        sections = methods_sections(selected_of(simulated_table(90), **choices))
        return " ".join(section.blocks[0] for section in sections if "triage" in section.title)

    assert triage() == ""
    text = triage(sensitivity=0.9, rule_in=0.8)
    for phrase in ("their raw risks", "kept 90% sensitivity", "rule in was set at 80%", "the other folds"):
        assert phrase in text
