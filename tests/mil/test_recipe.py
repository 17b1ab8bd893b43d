import pytest

from milcore import MilcoreError
from milcore.mil.recipe import Recipe, load_recipe, recipe_file
from milcore.pipelines.training.sweep import plan_sweep


def test_the_fast_file_states_the_defaults():
    assert load_recipe("fast") == Recipe()


def test_settings_are_read_from_text():
    settings = {"methods": "gated, instance-mean", "seed": "3", "preprocessing.size": "96", "mirror": "false"}
    recipe = load_recipe("fast", settings | {"where.status": "a,b", "preprocessing.crop": "0,0.1,1,1"})
    assert (recipe.methods, recipe.seed, recipe.mirror) == (("instance-mean", "gated"), 3, False)
    assert (recipe.preprocessing.size, recipe.preprocessing.crop) == (96, (0, 0.1, 1, 1))
    assert recipe.where == {"status": ("a", "b")}


def test_a_copied_recipe_is_named_after_its_file(tmp_path):
    copy = tmp_path / "mine.yaml"
    copy.write_text(recipe_file("radial-oct").read_text().replace("epochs: 50", "epochs: 2"))
    assert load_recipe(copy) == load_recipe("radial-oct", {"epochs": 2, "name": "mine"})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epocs": 3}, "'epocs' is not a key .did you mean 'epochs'"),
        ({"augmentation.flop": 1}, "did you mean 'augmentation.flip'"),
        ({"folds": "many"}, "folds is 'many'"),
        ({"methods": "attention"}, "one or more of instance-mean"),
        ({"lead": "combined"}, "lead 'combined' is not among the methods. Combined needs"),
        ({"lead": "gated", "methods": "abmil"}, "Choose one of abmil"),
        ({"freezing": "trainable"}, "'optimiser': 'adamw'"),
        ({"threshold": "youden", "folds": 2}, "at least 3 with .*'folds': 3"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(MilcoreError, match=message):
        load_recipe("fast", settings)


def test_the_radial_sweep_holds_the_papers_48_runs_and_seeds_share_splits():
    recipe = load_recipe("radial-oct")
    assert sum(len(cell.heads[1:]) for cell in plan_sweep(recipe, recipe.sweep).values()) == 48
    plan = plan_sweep(recipe, {"seed": [1, 2], "where.status": ["infected", "all"]})
    assert [(cell.seed, cell.split_seed, cell.where) for cell in plan.values()] == [
        (seed, 42, where) for seed in (1, 2) for where in ({"status": ("infected",)}, {})
    ]


def test_covariates_bring_their_methods_and_change_no_other_studys_id():
    plain = load_recipe("fast", {"methods": "gated"})
    recipe = plain.changed(
        {"covariates": "age, birads", "order.birads": "2,3,4a", "methods": "gated,combined"}
    )
    assert (recipe.methods, recipe.all_methods) == (("gated",), ("gated", "clinical", "combined"))
    assert recipe.identity.keys() - plain.identity.keys() == {"covariates", "order"}
    assert not recipe.holds_out_tuning and recipe.changed({"optimiser": "adamw"}).holds_out_tuning
    with pytest.raises(MilcoreError, match="need clinical variables"):
        plain.changed({"methods": "clinical"})


@pytest.mark.parametrize(
    ("settings", "lead", "image_method"),
    [
        ({}, "instance-mean", "instance-mean"),
        ({"methods": "mil-max, gated"}, "gated", "gated"),
        ({"covariates": "age"}, "instance-mean", "instance-mean"),
        ({"covariates": "age", "lead": "combined"}, "combined", "instance-mean"),
        ({"covariates": "age", "lead": "abmil"}, "abmil", "abmil"),
    ],
)
def test_the_recipe_alone_fixes_the_lead(settings, lead, image_method):
    recipe = load_recipe("fast", settings)
    assert (recipe.lead_method, recipe.image_method) == (lead, image_method)
    assert ("lead" in recipe.identity) == ("lead" in settings)


def test_many_classes_read_the_late_blocks_unless_the_features_were_chosen():
    many = {"classes": "a,b,c"}
    assert load_recipe("fast", {"classes": "a,b"}).features == "middle"
    assert load_recipe("fast", many).features == "blocks"
    assert load_recipe().changed({"seed": 1}).changed(many).features == "blocks"
    assert load_recipe("fast", many).changed({"classes": []}).features == "middle"
    assert load_recipe("fast", {"features": "middle"}).changed(many).features == "middle"
    stored = Recipe.model_validate_json(load_recipe().model_dump_json())
    assert stored.changed(many).features == "middle"


def test_one_bad_setting_gives_one_complaint():
    with pytest.raises(MilcoreError) as caught:
        load_recipe("fast", {"classes": "a"})
    assert ";" not in str(caught.value)
