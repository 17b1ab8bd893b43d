"""A recipe: every setting of a training run. Each study keeps its own copy."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from milcore.doors import setting
from milcore.errors import MilcoreError
from milcore.imaging import Preprocessing
from milcore.mil.methods import CLINICAL_METHODS, HEADLINE_METHOD, METHODS, HeadName, headline_method
from milcore.outcome import MOST_CLASSES
from milcore.tables.classes import Classes
from milcore.tables.names import split_list, split_option

BUILT_IN = Path(__file__).parent / "recipes"

FORMAT = 2
"""Of a recipe file. One without a `format` line is in format 1."""
_FORMAT_1_DEFAULTS = {"features": "blocks", "mirror": True}

# A study's id covers these keys whatever their values. Any other counts only when it is not at its default,
# so that adding a key changes no id. The list is closed, and the default of a later key must never change.
_ALWAYS_IN_ID = frozenset(
    """name positive negative where normalisation meridians encoder encoder_weights pretrained freezing
    features mirror methods hidden dropout attention_width angle_encoding optimiser epochs learning_rate
    momentum weight_decay batch_images batch_bags class_weights early_stopping patience validation folds seed
    split_seed threshold summary sweep preprocessing size crop max_frames greyscale augmentation per_bag flip
    rotation translation zoom elastic brightness contrast blackout blackout_height drop_images shuffle
    """.split()  # noqa: SIM905
)

T = TypeVar("T")


def _split_commas(value: object) -> Sequence[object]:
    if isinstance(value, str):
        return split_list(value)
    return value if isinstance(value, list | tuple) else [value]


Listed = Annotated[tuple[T, ...], BeforeValidator(_split_commas)]
Share = Annotated[float, Field(ge=0, le=1)]
Freezing = Literal["frozen", "partial", "trainable"]
Features = Literal["middle", "blocks", "pooled"]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Augmentation(_Settings):
    """Random changes to training images. Sizes are shares of the image's side; zero turns one off."""

    per_bag: bool = False
    flip: Share = 0
    rotation: Annotated[float, Field(ge=0, le=180)] = 0
    translation: Share = 0
    zoom: Annotated[float, Field(ge=0, lt=1)] = 0
    elastic: Share = 0
    brightness: Share = 0
    contrast: Share = 0
    blackout: Share = 0
    blackout_height: Share = 0.3
    drop_images: Annotated[int, Field(ge=0)] = 0
    shuffle: bool = False


def _usual_features(earlier_keys: dict[str, Any]) -> Features:
    """Telling several kinds apart gains enough from the late blocks to be worth half as much time again."""
    return "blocks" if len(earlier_keys.get("classes", ())) > 2 else "middle"


_GROUPS: dict[str, type[BaseModel]] = {"preprocessing": Preprocessing, "augmentation": Augmentation}


class Recipe(_Settings):
    """The defaults are the `fast` recipe. docs/recipes.md explains each key."""

    name: str = "fast"

    positive: str | None = None
    negative: str | None = None
    classes: Classes = ()
    where: dict[str, Listed[str]] = {}
    covariates: Listed[str] = ()
    comparators: Listed[str] = ()
    order: dict[str, Listed[str]] = {}
    categorical: Listed[str] = ()
    cutoffs: dict[str, str] = {}

    preprocessing: Preprocessing = Preprocessing()
    normalisation: Literal["encoder", "z-score", "z-score-per-angle"] = "encoder"
    meridians: PositiveInt = 6
    augmentation: Augmentation = Augmentation()

    encoder: str = "facebook/dinov2-small"
    encoder_weights: str | None = None
    encoder_mean: Annotated[Listed[float], Field(min_length=3, max_length=3)] | None = None
    encoder_std: Annotated[Listed[PositiveFloat], Field(min_length=3, max_length=3)] | None = None
    pretrained: bool = True
    freezing: Freezing = "frozen"
    features: Features = Field(default_factory=_usual_features)
    mirror: bool = False
    outlines: bool = True

    methods: Listed[str] = tuple(METHODS)
    lead: str | None = None
    hidden: Listed[PositiveInt] = ()
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0
    attention_width: PositiveInt = 8
    angle_encoding: Literal["none", "learned", "sinusoidal"] = "none"

    optimiser: Literal["ridge", "sgd", "adamw"] = "ridge"
    epochs: PositiveInt = 100
    learning_rate: PositiveFloat = 0.02
    momentum: Share = 0.9
    weight_decay: Annotated[float, Field(ge=0)] = 0
    batch_images: PositiveInt = 64
    batch_bags: PositiveInt | None = None
    class_weights: bool = False
    early_stopping: Literal["none", "auprc", "log-loss"] = "none"
    patience: PositiveInt = 10

    validation: Listed[Literal["kfold", "loco"]] = ("kfold", "loco")
    folds: Annotated[int, Field(ge=2)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    split_seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    threshold: Share | Literal["youden"] = 0.5
    summary: Literal["pooled", "fold-mean"] = "pooled"

    sweep: dict[str, Listed[Any]] = {}

    @field_validator("preprocessing", mode="before")
    @classmethod
    def _crop_box_from_text(cls, value: object) -> object:
        if isinstance(value, dict) and isinstance(crop := value.get("crop"), str) and "," in crop:
            return value | {"crop": _split_commas(crop)}
        return value

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        """Keep the image methods: the clinical ones come with the covariates."""
        if CLINICAL_METHODS.keys() & set(methods):
            if not info.data.get("covariates"):
                raise ValueError(
                    f"clinical and combined need clinical variables, from {setting('covariates', 'age')}"
                )
            methods = tuple(name for name in methods if name not in CLINICAL_METHODS) or (HEADLINE_METHOD,)
        if not methods or set(methods) - set(METHODS):
            raise ValueError(f"choose one or more of {', '.join(METHODS)}")
        return tuple(name for name in METHODS if name in methods)

    @field_validator("classes")
    @classmethod
    def _few_classes(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if len(classes) == 1 or len(classes) > MOST_CLASSES:
            raise ValueError(f"list 2 to {MOST_CLASSES} classes, and group several labels as NAME=A+B")
        return classes

    @field_validator("validation")
    @classmethod
    def _some_validation(cls, schemes: tuple[str, ...]) -> tuple[str, ...]:
        if not schemes:
            raise ValueError("choose kfold, loco or both")
        return tuple(sorted(set(schemes)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.lead_method not in self.all_methods:
            needs = "" if self.covariates else f" Combined needs {setting('covariates', 'age')}."
            raise ValueError(
                f"the lead '{self.lead}' is not among the methods.{needs} Choose one of "
                f"{', '.join(self.all_methods)}"
            )
        if self.optimiser == "ridge" and not self.is_linear:
            raise ValueError(
                "the ridge optimiser fits linear heads on a frozen pretrained encoder, with no "
                "augmentation, z-scores, hidden layers or angle encoding. Use "
                f"{setting('optimiser', 'adamw')} and a rate such as {setting('learning_rate', '0.0001')}, "
                "or start from the ovarian-ultrasound or radial-oct recipe"
            )
        if self.holds_out_tuning and self.folds < 3:
            raise ValueError(
                "early stopping, Youden's threshold and covariates beside sgd or adamw need a fold of their "
                f"own: choose at least 3 with {setting('folds', 3)}"
            )
        return self

    @property
    def class_count(self) -> int:
        return max(len(self.classes), 2)

    @property
    def all_methods(self) -> tuple[str, ...]:
        """The image methods and, given covariates, the two that use them."""
        return (*self.methods, *CLINICAL_METHODS) if self.covariates else self.methods

    @property
    def lead_method(self) -> str:
        """The method whose risk comes first everywhere. No result has a say in it."""
        return self.lead or self.image_method

    @property
    def image_method(self) -> str:
        """The method that stands for the images, and that `combined` builds on."""
        return self.lead if self.lead and self.lead in self.methods else headline_method(self.methods)

    @property
    def columns(self) -> tuple[str, ...]:
        """The table's columns that the models and their comparators use."""
        return tuple(dict.fromkeys([*self.covariates, *self.comparators]))

    @property
    def heads(self) -> tuple[HeadName, ...]:
        return tuple(dict.fromkeys(METHODS[name].head for name in self.methods))

    @property
    def stores_encoder(self) -> bool:
        """Whether each fit has an encoder of its own, as opposed to published weights left untouched."""
        return self.freezing != "frozen" or not self.pretrained

    @property
    def caches_features(self) -> bool:
        """Whether an image has the same features in every fit, so that one encoder pass serves them all."""
        unchanged = self.normalisation == "encoder" and self.augmentation == Augmentation()
        return unchanged and not self.stores_encoder

    @property
    def is_linear(self) -> bool:
        """Whether each head classifies the cached features themselves. Ridge and outlines need that."""
        return self.caches_features and not self.hidden and self.angle_encoding == "none"

    @property
    def holds_out_tuning(self) -> bool:
        # `combined` learns from image risks that are held out, and only ridge has inner folds to give them.
        combines = bool(self.covariates) and self.optimiser != "ridge"
        return self.early_stopping != "none" or self.threshold == "youden" or combines

    @property
    def identity(self) -> dict[str, Any]:
        """The settings that a study's id is made from."""
        settings = _identifying(self.model_dump(mode="json"), Recipe().model_dump(mode="json"))
        # What a version of the preprocessing makes of the files is in the hash of the data already.
        settings["preprocessing"]["version"] = 1
        return settings

    def changed(self, settings: Mapping[str, object]) -> "Recipe":
        """Copy it with some keys set; `preprocessing.size` reaches into a group. A default follows them."""
        return _validated(self.model_dump(mode="json", exclude_unset=True), settings, f"recipe '{self.name}'")


def _identifying(values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _identifying(value, defaults[key]) if key in _GROUPS else value
        for key, value in values.items()
        if key in _ALWAYS_IN_ID or value != defaults[key]
    }


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def recipe_file(name_or_file: str | Path) -> Path:
    path = BUILT_IN / f"{name_or_file}.yaml" if name_or_file in built_in_recipes() else Path(name_or_file)
    if not path.is_file():
        raise MilcoreError(
            f"There is no recipe '{name_or_file}'. Name a YAML file, or one of: "
            f"{', '.join(built_in_recipes())}."
        )
    return path


def load_recipe(name_or_file: str | Path = "fast", settings: Mapping[str, object] | None = None) -> Recipe:
    path = recipe_file(name_or_file)
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise MilcoreError(f"{path} is not valid YAML. Correct it here: {error}") from error
    if not isinstance(values, dict):
        raise MilcoreError(f"{path} must hold 'key: value' lines. `milcore recipe fast` prints an example.")
    return _validated(
        {"name": path.stem} | _upgraded(values, path), settings or {}, f"recipe '{name_or_file}'"
    )


def _upgraded(values: dict[str, Any], path: Path) -> dict[str, Any]:
    """Give a key that a file leaves out the default that it had in the file's format."""
    version = values.pop("format", 1)
    if version not in range(1, FORMAT + 1):
        raise MilcoreError(
            f"{path} says 'format: {version}', and this milcore reads recipe formats 1 to {FORMAT}. "
            "Correct that line, or upgrade milcore."
        )
    return _FORMAT_1_DEFAULTS | values if version == 1 else values


def _validated(values: dict[str, Any], settings: Mapping[str, object], origin: str) -> Recipe:
    values = deepcopy(values)
    listed = (_split_commas(settings.get(key, values.get(key, ()))) for key in ("covariates", "comparators"))
    columns = [str(name) for names in listed for name in names]
    for key, value in settings.items():
        group, _, inner = key.partition(".")
        if group in ("order", "cutoffs") and inner and isinstance(value, str):
            inner, value = split_option(f"{inner}={value}", [inner, *columns])
        if inner and isinstance(values.setdefault(group, {}), dict):
            values[group][inner] = value
        else:
            values[key] = value
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        own = [problem for problem in error.errors() if problem["type"] != "default_factory_not_called"]
        problems = dict.fromkeys(map(_describe, own))
        raise MilcoreError(f"In the {origin} with its settings, {'; '.join(problems)}.") from error


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    if problem["type"] == "extra_forbidden":
        inner = [f"{group}.{name}" for group, model in _GROUPS.items() for name in model.model_fields]
        close = get_close_matches(key, [*Recipe.model_fields, *inner], n=1)
        hint = f"did you mean '{close[0]}'" if close else "`milcore recipe NAME` prints a recipe's keys"
        return f"'{key}' is not a key ({hint})"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key} is {problem['input']!r}: {message}" if key else message
