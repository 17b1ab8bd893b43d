"""How a study's models were made, in sentences that follow from its manifest."""

import pandas as pd

from milcore.analysis.blocks import Section
from milcore.analysis.card import outlines_in_words
from milcore.imaging import Preprocessing
from milcore.mil.finder import GRID
from milcore.mil.methods import METHODS
from milcore.mil.recipe import Augmentation, Recipe
from milcore.study.manifest import Manifest
from milcore.words import counted, in_words

_FREEZING = {
    "frozen": "kept frozen",
    "partial": "trained in its last quarter only",
    "trainable": "trained end to end",
}
_NORMALISATIONS = {
    "encoder": "normalised with the encoder's own channel means and standard deviations",
    "z-score": "z-scored with the training fold's channel means and standard deviations",
    "z-score-per-angle": "z-scored for each scan angle with the training fold's statistics",
}


def model_sections(
    manifest: Manifest, images: pd.DataFrame, methods: list[str], validations: list[str]
) -> list[Section]:
    """`images` holds the rows of `Study.images` that belong to the analysed cases."""
    recipe = manifest.recipe
    # The combined model rests on an image method, even where that one is not reported.
    methods = [name for name in methods if name in METHODS] or [recipe.image_method]
    models = [_encoder(recipe), _heads(recipe, methods), *_finder(manifest, methods)]
    sections = [
        Section("Images", [_images(manifest, images)], ("7", "12b")),
        Section("Models", [" ".join(models)], ("12c",)),
        Section("Training", [f"{_training(manifest, methods)} {_imbalance(recipe)}"], ("12c", "13")),
    ]
    if manifest.trained_on:
        return [*sections, Section("Validation", [_external(manifest)], ("12g",))]
    return [*sections, Section("Validation", [_validation(recipe, validations)], ("12a", "12c"))]


def _images(manifest: Manifest, images: pd.DataFrame) -> str:
    recipe, settings = manifest.recipe, manifest.recipe.preprocessing
    steps = [
        *(["converted to greyscale"] if settings.greyscale else []),
        f"resized to {settings.size} × {settings.size} pixels ({settings.resizing})",
        _NORMALISATIONS[recipe.normalisation],
    ]
    frames = _frames(settings, images)
    unit = "image or frame" if frames else "image"
    text = " ".join(filter(None, (frames, _crop(settings, images), f"Each {unit} was {in_words(steps)}.")))
    if manifest.left_out:
        text += f" Files that held no scan were left out (n = {len(manifest.left_out):,})."
    if changes := _augmentations(recipe.augmentation):
        together = ", applied alike to all images of a case," if recipe.augmentation.per_bag else ""
        text += f" In training, augmentation{together} comprised {in_words(changes)}."
    return text


def _frames(settings: Preprocessing, images: pd.DataFrame) -> str:
    """Empty if every file was a still."""
    clips = count_clips(images)
    if settings.pools_clips and clips:
        frames = images["frames"].fillna("").str.split().str.len().sum()
        return (
            f"From each clip, up to {settings.max_frames} evenly spaced frames that were not blank were "
            f"scored ({counted(frames, 'frame')} of {counted(clips, 'clip')}). Their features were averaged, "
            "so that a clip counted as one image."
        )
    if images.duplicated(["bag", "path"]).any():
        spacing = "" if settings.pools_clips else f", up to {settings.max_frames} and evenly spaced,"
        return f"Where a file held several frames, those that were scored{spacing} each counted as an image."
    return ""


def _crop(settings: Preprocessing, images: pd.DataFrame) -> str:
    if not isinstance(settings.crop, str):
        left, top, right, bottom = settings.crop
        across, down = f"{left:.0%}–{right:.0%}", f"{top:.0%}–{bottom:.0%}"
        return f"All were cropped to {across} of their width and {down} of their height."
    if settings.crop == "auto" and "cropped" not in images:
        return "Where a scan region was found inside an image, it was cropped to that, and else kept whole."
    cropped = int(images["cropped"].astype(int).sum()) if settings.crop == "auto" else 0
    if not cropped:
        return "No image was cropped."
    if cropped == len(images):
        return "Every image was cropped automatically to the scan region."
    return f"Of {counted(len(images), 'image')}, {cropped:,} were cropped automatically to the scan region."


def _augmentations(settings: Augmentation) -> list[str]:
    phrases = {
        "flip": f"horizontal flips (probability {settings.flip:g})",
        "rotation": f"rotation (up to {settings.rotation:g}°)",
        "translation": f"translation (up to {settings.translation:.0%})",
        "zoom": f"zoom (up to {settings.zoom:.0%})",
        "elastic": f"elastic deformation (up to {settings.elastic:.0%} of the side)",
        "brightness": f"brightness changes (up to {settings.brightness:.0%})",
        "contrast": f"contrast changes (up to {settings.contrast:.0%})",
        "blackout": f"blacking out up to the lowest {settings.blackout_height:.0%} of the image "
        f"(probability {settings.blackout:g})",
        "drop_images": f"dropping up to {settings.drop_images} of a case's images",
        "shuffle": "shuffling the images' order",
    }
    return [phrase for key, phrase in phrases.items() if getattr(settings, key)]


def _encoder(recipe: Recipe) -> str:
    start = "pretrained" if recipe.pretrained else "randomly initialised"
    source = " (weights from a local file)" if recipe.pretrained and recipe.encoder_weights else ""
    features = {
        "middle": "summaries of two of its middle layers",
        "blocks": "summaries of several of its layers",
        "pooled": "its pooled output",
    }
    return (
        f"The image encoder was {recipe.encoder}, {start}{source} and {_FREEZING[recipe.freezing]}. "
        f"An image's features were {features[recipe.features]}"
        f"{', averaged with those of the mirrored image' if recipe.mirror else ''}."
    )


def _heads(recipe: Recipe, methods: list[str]) -> str:
    poolings = in_words(
        [f"{METHODS[name].pooling.in_words} ({METHODS[name].title})" for name in methods], last="or"
    )
    text = f"A linear classifier gave each case's risk, with its images combined by {poolings}."
    if any(METHODS[name].pooling.per_instance for name in methods):
        text += " The image classifier was trained on the label of each image's case."
    if recipe.hidden:
        text += f" Hidden layers of {in_words([str(size) for size in recipe.hidden])} units came first."
    if recipe.dropout:
        text += f" Dropout was {recipe.dropout:g}."
    if recipe.angle_encoding != "none":
        text += f" Each scan's angle entered through a {recipe.angle_encoding} encoding."
    if _attends(methods):
        text += f" Attention had {recipe.attention_width} hidden units."
    return text


def _finder(manifest: Manifest, methods: list[str]) -> list[str]:
    if not manifest.finds_lesions:
        return []
    text = (
        f"{outlines_in_words(manifest)} Within each training fold, a ridge logistic regression learnt from "
        f"that fold's outlines alone which of an image's {GRID} × {GRID} patches lie in a lesion. The mean "
        "of the patches' features, weighted by these probabilities, was given to the classifier beside the "
        "whole image's. No outline was used in scoring a held-out case."
    )
    if _attends(methods) and manifest.recipe.optimiser == "ridge":
        text += (
            " Where the inner folds supported it, attention weights were multiplied by a power of the mean "
            "of each image's four highest patch probabilities."
        )
    return [text]


def _attends(methods: list[str]) -> bool:
    return any(METHODS[name].pooling.attends for name in methods)


def _ridge(manifest: Manifest, methods: list[str]) -> str:
    recipe = manifest.recipe
    adam = f"with Adam (learning rate {recipe.learning_rate:g}) for up to {recipe.epochs} epochs"
    if manifest.versions.get("milcore", "").startswith("0.1."):
        fitting = "The penalty was chosen on those inner folds, by log loss."
        attention = f"Attention started from mean pooling and was trained {adam}, chosen in the same way."
    else:
        fitting = (
            "Fits under several penalties were averaged, weighted by their log loss on those inner folds, "
            "and the logits were then scaled about the prevalence by a factor estimated there."
        )
        attention = (
            "Attention started with each image's score proportional to its own evidence under the "
            f"classifier, and was then trained {adam}; the inner folds chose that proportion and the number "
            "of epochs."
        )
    regression = (
        f"Classifiers were ridge {'multinomial ' * manifest.outcome.has_many}logistic regressions on the "
        "training fold's leading principal components, tuned by a cross-validation by patient inside the "
        "training fold."
    )
    return " ".join([regression, fitting, attention] if _attends(methods) else [regression, fitting])


def _training(manifest: Manifest, methods: list[str]) -> str:
    recipe = manifest.recipe
    if recipe.optimiser == "ridge":
        return f"{_ridge(manifest, methods)} The seed was {recipe.seed}."
    optimiser = f"SGD (momentum {recipe.momentum:g}, " if recipe.optimiser == "sgd" else "AdamW ("
    batches = f"{recipe.batch_bags} cases"
    if recipe.batch_bags is None:
        batches = f"whole cases up to {recipe.batch_images} images"
    length = f"for {recipe.epochs} epochs"
    if recipe.early_stopping != "none":
        measure = "AUPRC" if recipe.early_stopping == "auprc" else "log loss"
        length = (
            f"for up to {recipe.epochs} epochs, keeping the epoch with the best {measure} on the tuning "
            f"cases and stopping after {recipe.patience} without a gain"
        )
    return (
        f"Models minimised cross-entropy with {optimiser}learning rate {recipe.learning_rate:g}, weight "
        f"decay {recipe.weight_decay:g}, cosine schedule), in batches of {batches}, {length}. "
        f"The seed was {recipe.seed}."
    )


def _imbalance(recipe: Recipe) -> str:
    if recipe.class_weights:
        return "Each outcome was weighted inversely to its frequency, which shifts risks towards the rarer."
    return "No correction was made for class imbalance."


def _validation(recipe: Recipe, validations: list[str]) -> str:
    sentences = []
    if "kfold" in validations:
        seed = recipe.seed if recipe.split_seed is None else recipe.split_seed
        sentences.append(
            f"Performance was estimated by {recipe.folds}-fold cross-validation, grouped by patient and "
            f"stratified by outcome (seed {seed})."
        )
        if recipe.holds_out_tuning:
            sentences.append("Beside each test fold, a further fold was kept out of training for tuning.")
    if "loco" in validations:
        sentences.append(
            "In leave-one-centre-out validation each centre was tested in turn on models trained at the "
            "others; any centres with under 5% of the patients were merged."
        )
        if recipe.holds_out_tuning:
            sentences.append(f"There, one in {recipe.folds} training patients was kept aside for tuning.")
    sentences.append(
        "All methods shared the same splits, and each risk came from a model that never saw that patient."
    )
    return " ".join(sentences)


def _external(manifest: Manifest) -> str:
    origin = "simulated data" if manifest.trained_on_simulation else "another cohort table"
    return (
        f"This was an external validation. The models were developed as described on {origin} (study "
        f"{manifest.trained_on}) and applied with their weights, preprocessing and thresholds locked. Each "
        f"case was scored by the {len(manifest.model_folds)} fold models together."
    )


def count_clips(images: pd.DataFrame) -> int:
    """Among rows of `Study.images`."""
    return int(images["frames"].fillna("").ne("").sum()) if "frames" in images else 0
