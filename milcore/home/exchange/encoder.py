"""An encoder whose weights came from a file. Its path must not travel, nor be followed on arrival."""

import hashlib
import json
from pathlib import Path
from typing import Any

from milcore import locations
from milcore.atomic import make_folder
from milcore.errors import MilcoreError
from milcore.mil.encoders import WEIGHTS_FILE, supplied_weights
from milcore.study import Study, layout


def local_weights(study: Study) -> Path | None:
    """Find the file that scoring needs and that the recipient cannot download, if it is here."""
    recipe = study.manifest.recipe
    if not recipe.encoder_weights or recipe.stores_encoder:
        return None
    places = Path(recipe.encoder_weights), supplied_weights(recipe.encoder)
    return next((path for path in places if path.is_file()), None)


def checked(weights: Path, study: Study) -> Path:
    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != study.manifest.encoder.weights_sha256:
            raise MilcoreError(
                f"{weights} is not the encoder that the study was trained on. Put the original file back, "
                "or export the study without the encoder's weights."
            )
    return weights


def naming(manifest: dict[str, Any], weights: str = WEIGHTS_FILE) -> dict[str, Any]:
    """Make a stored manifest name these weights, if it names any."""
    if not manifest["recipe"].get("encoder_weights"):
        return manifest
    return manifest | {"recipe": manifest["recipe"] | {"encoder_weights": weights, "sweep": {}}}


def adopt(study: Study, received: Path) -> None:
    """Point a study that is being imported at the home folder, and move the weights there if they came."""
    recipe, manifest = study.manifest.recipe, study.folder / layout.MANIFEST
    if not recipe.encoder_weights:
        return
    # Named by their hash, they can replace no other weights.
    place = locations.home() / "encoders" / f"{study.manifest.encoder.weights_sha256}.safetensors"
    if received.is_file() and not place.exists():
        make_folder(place.parent)
        received.rename(place)
    document = naming(json.loads(manifest.read_bytes()), str(place))
    manifest.write_text(json.dumps(document, indent=2), encoding="utf-8")
