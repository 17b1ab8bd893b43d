"""Step 3: how to train."""

import streamlit as st

from milcore.errors import MilcoreError
from milcore.recipe import Recipe, built_in_recipes, load_recipe
from milcore.ui.studies.files import typed_path

_DESCRIPTIONS = {
    "fast": ("Fast", "Minutes on a laptop. Start here."),
    "ovarian-ultrasound": ("Ovarian ultrasound", "As in Geysels et al. Needs a GPU."),
    "radial-oct": ("Radial OCT", "As in Rhode et al. Needs a GPU."),
}


def choose_recipe() -> Recipe:
    described = {name: _DESCRIPTIONS.get(name, (name, "")) for name in built_in_recipes()}
    name = st.radio(
        "Recipe",
        list(described),
        format_func=lambda name: described[name][0],
        captions=[caption for _, caption in described.values()],
        horizontal=True,
        label_visibility="collapsed",
    )
    with st.expander("Advanced settings"):
        folds = st.number_input(
            "Folds",
            2,
            20,
            load_recipe(name).folds,
            width=200,
            help="Patients are split into this many groups, each scored by a model that never saw it.",
        )
        typed = st.text_area(
            "Other settings",
            placeholder="encoder=resnet50.a1_in1k\nseed=1",
            help="One KEY=VALUE a line, as after `milcore train --set`. docs/recipes.md lists the keys.",
        )
    return load_recipe(name, {"folds": folds, **_settings(typed)})


def _settings(typed: str) -> dict[str, str]:
    settings = {}
    for line in filter(str.strip, typed.splitlines()):
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            raise MilcoreError(f"The setting '{line}' has no value. Write it as KEY=VALUE.")
        if key.partition(".")[0] in ("positive", "negative", "where"):
            raise MilcoreError(
                f"Remove the setting '{key}': outcomes and cases are chosen in the other steps."
            )
        # Both can name a place on the server, which must be one that may be read from here.
        if key == "encoder" and ":" in value:
            raise MilcoreError("Give the encoder by its name, and a local file as encoder_weights=PATH.")
        settings[key] = str(typed_path(value)) if key == "encoder_weights" else value
    return settings
