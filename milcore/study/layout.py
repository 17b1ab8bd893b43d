"""The names of a study's files and columns. docs/study-format.md describes each."""

from pathlib import Path

from milcore import locations

MANIFEST = "study.json"
CARD = "README.md"
DICTIONARY = "dictionary.json"
BAGS = "bags.csv"
IMAGES = "images.csv"
TRAITS = "traits.csv"
SPLITS = "splits.csv"
PREDICTIONS = "predictions.csv"
OUTPUTS = "outputs.safetensors"
FEATURE_SPACE = "atlas.safetensors"
IMAGE_FOLDER = "image-folder.txt"
TRAINING_DIGESTS = "training-digests.csv"
REVISIONS = "revisions.json"
EARLIER_PREDICTIONS = "earlier-predictions.csv"
WEIGHTS = "weights"

BAG_COLUMNS = ["bag", "patient", "center", "label"]
IMAGE_COLUMNS = ["bag", "path", "frame", "name", "angle", "digest"]
ADDED_IMAGE_COLUMNS = ["cropped", "fingerprint", "frames", "total_frames", "frame_rate"]
"""From format 2. The last three are there only where there are clips."""
RESERVED_IMAGE_COLUMNS = ["frame", "name", "digest", *ADDED_IMAGE_COLUMNS]
"""A cohort's own column of one of these names is kept as `NAME (table)`."""
PREDICTION_COLUMNS = ["id", "patient", "center", "label", "validation", "fold", "method", "probability"]


def weights_file(folds: tuple[str, ...], fold: str, head: str) -> str:
    """Numbered, because a fold may be named after a centre, and that is no safe file name."""
    return f"{WEIGHTS}/{head}-{folds.index(fold) + 1}.safetensors"


def output_key(validation: str, head: str, array: str) -> str:
    return f"{validation}/{head}/{array}"


def filed_under(folder: str, key: str, suffix: str = ".json") -> Path:
    """Name a study's file in the home folder. Its manifest may be anyone's, so no key can steer the path."""
    return locations.home() / folder / ("".join(filter(str.isalnum, key)) + suffix)
