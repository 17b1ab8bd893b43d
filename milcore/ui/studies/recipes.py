"""How to train, and with which encoders."""

from importlib.util import find_spec
from pathlib import Path

import streamlit as st

from milcore.errors import MilcoreError
from milcore.mil.encoders import SHORT_LIST, is_downloaded, without_hub_prefix
from milcore.mil.recipe import Recipe, built_in_recipes, load_recipe
from milcore.study.catalogue import as_name
from milcore.tables.names import split_option
from milcore.ui.studies.draft import Draft
from milcore.ui.studies.scans import typed_path
from milcore.ui.text import plain

_DESCRIPTIONS = {
    "fast": ("Fast", "Minutes on a laptop. Start here."),
    "ovarian-ultrasound": ("Ovarian ultrasound", "As in Geysels et al. Needs a GPU."),
    "radial-oct": ("Radial OCT", "As in Rhode et al. Needs a GPU."),
}
_LISTED = {
    choice.name: choice for choice in SHORT_LIST if not choice.needs_transformers or find_spec("transformers")
}
_SECONDS_PER_1000_IMAGES = 65
"""For the default encoder, at 0.13 seconds an image on each of two processor cores."""
_CHOSEN_ELSEWHERE = (
    "lead",
    "classes",
    "positive",
    "negative",
    "where",
    "covariates",
    "comparators",
    "order",
    "categorical",
)


def choose_recipes(draft: Draft) -> dict[str, Recipe]:
    """Return a recipe for each encoder, by its short name. They differ in nothing else, splits included."""
    described = {name: _DESCRIPTIONS.get(name, (name, "")) for name in built_in_recipes()}
    name = draft.pick(
        "recipe",
        "Recipe",
        {name: title for name, (title, _) in described.items()},
        "fast",
        widget=st.radio,
        captions=[caption for _, caption in described.values()],
        horizontal=True,
        label_visibility="collapsed",
    )
    usual, encoders = load_recipe(name), st.container()
    with st.expander("Advanced settings"):
        folds = st.container()
        typed = draft.enter(
            "settings", st.text_area, "Other settings", "",
            placeholder="seed=1\nencoder_weights=/data/model.pth",
            help="One KEY=VALUE a line. docs/recipes.md lists the keys.",
        )  # fmt: skip
    settings = _settings(typed)
    if "folds" not in settings:
        hint = "Patients are split into this many groups, each scored by a model that never saw it."
        field = {"min_value": 2, "max_value": 20, "width": 200, "help": hint}
        settings["folds"] = str(draft.enter("folds", folds.number_input, "Folds", usual.folds, **field))
    with encoders:
        names = _encoders(draft, usual, settings)
    recipes = [load_recipe(name, settings | {"encoder": encoder}) for encoder in names]
    short = [as_name(without_hub_prefix(encoder).rpartition("/")[2]) for encoder in names]
    return dict(zip(short if len(set(short)) == len(short) else map(as_name, names), recipes, strict=True))


def _encoders(draft: Draft, usual: Recipe, settings: dict[str, str]) -> list[str]:
    if "encoder" in settings:
        st.caption(f"The encoder is {plain(settings['encoder'])}, as set under *Advanced settings*.")
        return [_checked(settings["encoder"])]
    question = f"encoders for {usual.name}"
    offered = [usual.encoder, *_LISTED, *draft.answers.get(question, ())]
    names = draft.pick_several(
        question,
        "Encoders",
        {name: _title(name, timed=usual.caches_features) for name in offered},
        [usual.encoder],
        accept_new_options=True,
        placeholder="Choose or type one",
        help="The network that turns each image into features. Type any timm or Hugging Face name for "
        "another. Times are rough, for 1,000 images on two processor cores, and a clip counts as "
        "up to eight.",
    )
    if not names:
        raise MilcoreError("Choose an encoder. The first of the list is a good start.")
    if len(names) > 1 and "encoder_weights" in settings:
        raise MilcoreError(
            "The setting encoder_weights holds one encoder's weights. Choose only that encoder."
        )
    lines = [_remark(name, local="encoder_weights" in settings) for name in map(_checked, names)]
    if len(names) > 1:
        lines.append(
            "Each becomes a study, on the same splits, for the Compare page. The result of the one that you "
            "then pick as the best is optimistic: confirm it on other patients."
        )
    st.caption("  \n".join(lines))
    return names


def _title(name: str, *, timed: bool) -> str:
    if not (choice := _LISTED.get(name)):
        return name
    minutes = choice.relative_time * _SECONDS_PER_1000_IMAGES / 60
    time = [f"about {minutes:.0f} min" if minutes >= 1 else "under 1 min"] if timed else []
    return " · ".join([choice.title, f"{choice.megabytes} MB", *time])


def _remark(name: str, *, local: bool) -> str:
    title, note = (_LISTED[name].title, _LISTED[name].note) if name in _LISTED else (name, "")
    download = "" if local or is_downloaded(name) else "Its first use downloads its public weights."
    return f"**{plain(title)}.** {plain(note)} {download}"


def _checked(encoder: str) -> str:
    """A place on the server must be one that may be read from here, which `encoder_weights` sees to."""
    name = without_hub_prefix(encoder)
    if ":" in name or name.startswith(("/", "\\", ".", "~")) or ".." in name or Path(name).is_dir():
        raise MilcoreError(
            "Give the encoder by its name, and a local file or folder as encoder_weights=PATH."
        )
    return encoder


def _settings(typed: str) -> dict[str, str]:
    settings = {}
    for line in filter(str.strip, typed.splitlines()):
        key, value = split_option(line)
        if value is None:
            raise MilcoreError(f"The setting '{line}' has no value. Write it as KEY=VALUE.")
        if key.partition(".")[0] in _CHOSEN_ELSEWHERE:
            raise MilcoreError(f"Remove the setting '{key}': that is chosen in the other steps.")
        settings[key] = str(typed_path(value)) if key == "encoder_weights" else value
    return settings
