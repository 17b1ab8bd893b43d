"""A case for someone who wants to try scoring and has no scans at hand."""

import io
from dataclasses import dataclass

from PIL import Image

from milcore.cases.context import SEVERAL_IMAGES
from milcore.cohort import simulate
from milcore.imaging import Source
from milcore.study import Study

_CANDIDATES = 40


@dataclass(frozen=True)
class SampleCase:
    sources: list[Source]
    values: dict[str, str]
    """Those of the study's clinical variables that the simulation draws."""
    note: str
    """Says that it is simulated."""


def sample_case(study: Study) -> SampleCase:
    """A simulated patient who is not in the study's cohort."""
    own = study.manifest.simulation
    kind = own.kind if own else "cornea" if study.images["angle"].notna().any() else "ovarian"
    simulation = simulate.Simulation(kind=kind, seed=own.seed + 1 if own else 1, patients=_CANDIDATES)
    table = simulate.cohort_table(simulation)
    bags = [rows for _, rows in table.groupby("bag" if "bag" in table else "patient", sort=False)]
    centres = set(study.bags["center"])
    # From a scanner that the model knows. Several views, of which about half show the finding.
    rows = max(
        bags,
        key=lambda bag: (
            bag["center"].iloc[0] in centres,
            SEVERAL_IMAGES[0] <= len(bag) <= SEVERAL_IMAGES[1],
            -bag["image_label"].value_counts(normalize=True).max(),
        ),
    )
    sources = []
    for path in rows["image"]:
        stem, file = path.removeprefix("images/").removesuffix(".png"), io.BytesIO()
        Image.fromarray(simulate.render(simulation, stem)).save(file, "PNG", compress_level=1)
        sources.append(Source.from_bytes(f"sample_{stem.rpartition('_')[2]}.png", file.getvalue()))
    scan = {"ovarian": "ovarian ultrasound", "cornea": "corneal OCT"}[kind]
    drawn_as = rows.get("diagnosis", rows["label"]) if study.manifest.outcome.has_many else rows["label"]
    note = f"A simulated {scan} case that the model has never seen, drawn as {drawn_as.iloc[0]}."
    return SampleCase(
        sources,
        {name: str(rows[name].iloc[0]) for name in study.manifest.recipe.covariates if name in rows},
        note if own else f"{note} This model was trained on other scans, so its risk means nothing.",
    )
