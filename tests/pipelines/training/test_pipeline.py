import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import milcore
from milcore import MilcoreError
from milcore.imaging import prepare
from milcore.mil.nn.model import Backbone
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.training import fits
from milcore.study import ImageLibrary
from tests.running import milcore_command
from tests.tiny import bag_frames, write_cohort, write_encoder

FEW = {"methods": "instance-mean,gated", "validation": "kfold", "epochs": 3}


def assert_checkpoints_reproduce(study, bags):
    scorer, library = Scorer(study), ImageLibrary(study)
    stored = study.predictions.query("validation == 'kfold'")
    for bag in bags:
        rows = stored[stored["id"] == bag]
        pixels = np.stack([prepare(frame, scorer.recipe.preprocessing) for frame in bag_frames(library, bag)])
        angles = study.images["angle"].to_numpy()[study.rows(bag)]
        afresh = scorer.score(scorer.encode(pixels, angles, folds=[rows["fold"].iloc[0]]))
        for row in rows.itertuples():
            assert afresh.probability(row.method) == pytest.approx(row.probability, abs=1e-4)
            assert study.scores(bag).probability(row.method) == pytest.approx(row.probability, abs=1e-8)


def test_a_case_scored_afresh_by_its_folds_checkpoint_gives_its_stored_prediction(tiny_study):
    assert len(tiny_study.predictions) == 36 * 7 * 2
    assert_checkpoints_reproduce(tiny_study, tiny_study.bags["bag"])


def test_a_second_run_encodes_nothing_and_gives_the_same_result(
    tiny_study, tiny_cohort, tiny_settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(Backbone, "encode", lambda *arguments, **options: pytest.fail("not cached"))
    # The cache goes by content, so moved files are found in it too.
    moved = shutil.copytree(tiny_cohort.parent, tmp_path / "moved") / "cohort.csv"
    again = milcore.train(moved, tmp_path / "again", settings=tiny_settings | {"epochs": 20})
    assert again.manifest.id == tiny_study.manifest.id
    pd.testing.assert_frame_equal(again.predictions, tiny_study.predictions)


def encoder_changes(study, start):
    """The tensors of the first fit's encoder that differ from the file it started from."""
    stored = study.checkpoint("1", "gated", prefix="backbone.encoder.network.")
    start = load_file(start)
    names = {key.removeprefix("backbone.encoder.network."): value for key, value in stored.items()}
    return {name for name, value in names.items() if not np.array_equal(value, start[name])}


@pytest.mark.slow
def test_the_ovarian_recipe_fine_tunes_every_layer(tiny_cohort, tmp_path, capsys):
    start = write_encoder(tmp_path, "test_convnext")
    settings = {"encoder": "test_convnext", "encoder_weights": start, "preprocessing.size": 64, "folds": 2}
    # A limit of 3 images makes some bags larger than a batch.
    settings |= {"methods": "instance-max,gated", "epochs": 1, "batch_images": 3}
    arguments = ["train", tiny_cohort, "--out", tmp_path / "study", "--recipe", "ovarian-ultrasound"]
    code, _, err = milcore_command(capsys, *arguments, settings=settings)
    assert code == 0, err
    study = milcore.open_study(tmp_path / "study")
    assert study.manifest.validations == ("kfold", "loco")
    assert {"stem.0.weight", "head.norm.weight"} <= encoder_changes(study, start)
    assert_checkpoints_reproduce(study, ["P000", "P003"])


@pytest.mark.slow
@pytest.mark.parametrize(("freezing", "stages"), [("partial", {"layer4"}), ("frozen", set())])
def test_the_radial_recipe_trains_only_what_is_not_frozen(freezing, stages, tmp_path, capsys):
    table = write_cohort(tmp_path, patients=12, radial=True)
    pd.read_csv(table).drop(index=[2, 3]).to_csv(table, index=False)  # An eye that misses two scans.
    start = write_encoder(tmp_path, "test_resnet")
    settings = {"encoder": "test_resnet", "encoder_weights": start, "preprocessing.size": 64, "folds": 3}
    settings |= FEW | {"freezing": freezing, "angle_encoding": "learned", "epochs": 2}
    settings |= {"where.status": "infected"} if freezing == "frozen" else {}
    arguments = ["train", table, "--out", tmp_path / "study", "--recipe", "radial-oct"]
    code, _, err = milcore_command(capsys, *arguments, settings=settings)
    assert code == 0, err

    study = milcore.open_study(tmp_path / "study")
    assert len(study.bags) == (12 if freezing == "frozen" else 24)
    assert {name.split(".")[0] for name in encoder_changes(study, start)} == stages
    assert (study.predictions.groupby(["method", "fold"])["threshold"].nunique() == 1).all()
    assert_checkpoints_reproduce(study, ["P000-OD", "P001-OD"])

    # The first fit's z-scores at 30° are those of its training scans at 30°, and of no others.
    held_out = study.splits["bag"][study.splits["fold"] == "1"]
    rows = np.flatnonzero(~study.images["bag"].isin(held_out) & (study.images["angle"] == 30))
    pixels = [
        prepare(ImageLibrary(study).frame(row), study.manifest.recipe.preprocessing) / 255 for row in rows
    ]
    checkpoint = study.checkpoint("1", "gated")
    assert checkpoint["backbone.mean"][1] == pytest.approx(np.mean(pixels), abs=1e-5)
    assert checkpoint["backbone.std"][1] == pytest.approx(np.std(pixels), abs=1e-5)


def test_a_killed_run_resumes_to_the_same_result_unless_something_changed(
    tiny_settings, tmp_path, monkeypatch
):
    table = write_cohort(tmp_path / "cohort", patients=12)
    settings = tiny_settings | FEW | {"epochs": 1}

    def train(out, **changes):
        return milcore.train(table, tmp_path / out, recipe="ovarian-ultrasound", settings=settings | changes)

    whole, run_task, ran = train("whole"), fits.run_task, []

    def dies_in_the_third_fit(task, *arguments):
        ran.append(task[0].stem.name)
        if len(ran) == 3:
            raise KeyboardInterrupt
        run_task(task, *arguments)

    monkeypatch.setattr(fits, "run_task", dies_in_the_third_fit)
    with pytest.raises(KeyboardInterrupt):
        train("killed")
    assert not (tmp_path / "killed").exists()

    with pytest.raises(MilcoreError, match="changed since: learning_rate"):
        train("killed", learning_rate=0.1)
    image = table.parent / "images" / "P000_0.png"
    original = image.read_bytes()
    ImageOps.invert(Image.open(image)).save(image)
    with pytest.raises(MilcoreError, match="changed since: the data"):
        train("killed")
    image.write_bytes(original)

    pd.testing.assert_frame_equal(train("killed").predictions, whole.predictions)
    assert ran[2:] == ["1-instance", "1-instance", "1-gated", "2-instance", "2-gated"]
    assert not list(tmp_path.glob(".killed*"))


def test_unreadable_files_are_all_named_at_once(tiny_settings, tmp_path, capsys):
    table = write_cohort(tmp_path)
    for name in ("P004_0.png", "P030_1.png"):
        (tmp_path / "images" / name).write_bytes(b"\x89PNG")
    code, _, err = milcore_command(
        capsys, "train", table, "--out", tmp_path / "study", settings=tiny_settings
    )
    assert code == 1
    assert all(text in err for text in ("cohort.csv, row ", "cannot be read", "P004_0.png", "P030_1.png"))


def test_an_existing_folder_is_never_overwritten(tiny_cohort):
    with pytest.raises(MilcoreError, match="already exists"):
        milcore.train(tiny_cohort, tiny_cohort.parent)


def test_a_sweep_shares_its_splits_and_keeps_what_it_finished(tiny_cohort, tiny_settings, tmp_path, capsys):
    arguments = ["sweep", tiny_cohort, "--out", tmp_path, "--grid", "seed=1,2"]
    assert milcore_command(capsys, *arguments, settings=tiny_settings | FEW)[0] == 0
    first, second = (milcore.open_study(tmp_path / f"seed-{seed}") for seed in (1, 2))
    assert first.splits.equals(second.splits)
    assert not first.predictions.equals(second.predictions)

    written = (first.folder / "study.json").stat().st_mtime_ns
    assert milcore_command(capsys, *arguments, settings=tiny_settings | FEW)[0] == 0
    assert (first.folder / "study.json").stat().st_mtime_ns == written
    code, _, err = milcore_command(capsys, *arguments, settings=tiny_settings | FEW | {"epochs": 4})
    assert (code, "other data or settings" in err) == (1, True)


def test_a_second_run_into_the_same_folder_is_refused_at_once(tiny_cohort, tiny_settings, tmp_path):
    refusals = []

    def start_another(progress):
        if progress.stage == "Fitting models" and not refusals:
            with pytest.raises(MilcoreError, match="Another run is making") as refusal:
                milcore.train(tiny_cohort, tmp_path / "study", settings=tiny_settings | FEW | {"seed": 1})
            refusals.append(refusal)

    study = milcore.train(
        tiny_cohort, tmp_path / "study", settings=tiny_settings | FEW, on_progress=start_another
    )
    assert (len(refusals), study.manifest.recipe.seed) == (1, 0)
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


@pytest.mark.parametrize("pattern", ["run.json", "fits/*.outputs", "fits/*.weights"])
def test_what_was_cut_short_in_an_unfinished_run_is_done_again(tiny_cohort, tiny_settings, tmp_path, pattern):
    def stop(progress):
        if progress.stage == "Saving the study":
            raise KeyboardInterrupt

    settings = tiny_settings | {"methods": "mil-mean", "validation": "kfold"}
    with pytest.raises(KeyboardInterrupt):
        milcore.train(tiny_cohort, tmp_path / "study", settings=settings, on_progress=stop)
    cut = next((tmp_path / ".study.partial").glob(pattern))
    cut.write_bytes(cut.read_bytes()[:-9])
    assert_checkpoints_reproduce(
        milcore.train(tiny_cohort, tmp_path / "study", settings=settings), ["P000", "P001"]
    )


def test_a_sweep_keeps_a_finished_study_only_while_its_clinical_values_stand(tiny_settings, tmp_path):
    table = write_cohort(tmp_path / "cohort", patients=18)
    settings = tiny_settings | {"methods": "instance-mean", "validation": "kfold", "covariates": "age"}

    def sweep():
        return milcore.sweep(table, tmp_path / "sweep", settings=settings, grid={"seed": [0]})[0]

    assert sweep().manifest == sweep().manifest
    pd.read_csv(table).replace({"age": {45: 54}}).to_csv(table, index=False)
    with pytest.raises(MilcoreError, match="trained on other data"):
        sweep()
