"""A study and some changes as a cohort, to be trained again on the study's own splits."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from milcore.cohort import Cohort, Flow, simulate
from milcore.cohort.archives import scans_home
from milcore.cohort.model import image_label_source
from milcore.errors import MilcoreError
from milcore.imaging.fingerprints import same_pictures
from milcore.imaging.outlines import read_cell, with_masks, write_cell
from milcore.mil.splits import Split, saved_splits
from milcore.outcome import CLASS, Outcome
from milcore.progress import OnProgress, Progress
from milcore.study import ImageLibrary, Study, layout
from milcore.study.manifest import FORMAT, EncoderIdentity
from milcore.study.revisions import Changes, Revision, all_changes, revision_files
from milcore.words import counted, listing

_LEFT_OUT = "Left out on review of the model's errors"
_CHOOSE_FOLDER = "Choose the folder of the study's own scans, under More, Images."


@dataclass(frozen=True)
class Again:
    earlier: Study
    changes: Changes

    def cohort(self, on_progress: OnProgress) -> Cohort:
        study, manifest = self.earlier, self.earlier.manifest
        images = study.images.drop_duplicates(["bag", "path"], ignore_index=True)
        images = images.drop(columns=layout.RESERVED_IMAGE_COLUMNS, errors="ignore")
        if self.changes.regions:
            images["region"] = images["path"].map(self.changes.regions).fillna(images.get("region", ""))
        images = _without_image_labels(images, self.changes.labels)
        if manifest.simulation:
            table = _rendered(manifest.simulation, on_progress)
            root = table.parent
        else:
            table, (root, images) = study.folder / layout.BAGS, _located(ImageLibrary(study), images)

        bags = _relabelled(study.bags, self.changes.labels, manifest.outcome)
        files = images[["bag", "path"]].merge(bags[layout.BAG_COLUMNS]).assign(row=images.index, by="path")
        flow = manifest.flow or Flow.of(files)
        cohort = Cohort(bags, images, root, table, manifest.label_names, flow, matches=files)
        cohort = replace(cohort, dictionary=study.dictionary, classes=manifest.classes)
        return cohort.keeping(~images["bag"].isin(self.changes.left_out), "corrected", _LEFT_OUT)

    def splits(self, cohort: Cohort) -> list[Split]:
        """Give the study's own splits, unless the corrections leave a model no case of some class."""
        hint = "Undo some of the corrections, or train a new study on a corrected table."
        if emptied := [name for name, count in cohort.class_counts.items() if not count]:
            raise MilcoreError(f"After the corrections, no case is {listing(emptied, last='or')}. {hint}")
        try:
            return saved_splits(cohort.bags, self.earlier.splits)
        except MilcoreError as error:  # Its remedies would change the splits.
            raise MilcoreError(f"After the corrections, a fold lacks one of the outcomes. {hint}") from error

    @property
    def warnings(self) -> tuple[str, ...]:
        corrections = all_changes(self.earlier, self.changes).model_copy(update={"regions": {}})
        warning = (
            f"After the model's errors had been seen: {corrections.description}. Checking only the labels "
            "that a model disputes flatters it. Compare and the report give the results before and after."
        )
        return (warning,) if corrections else ()

    def files(self, images: pd.DataFrame, encoder: EncoderIdentity) -> dict[str, bytes]:
        """Write the record of this round, once the `images` that were read prove to be the study's own."""
        manifest, copies = self.earlier.manifest, self._converted_copies(images)
        differences = {
            f"the files of {counted(copies, 'image')}, which are converted copies": copies,
            "the encoder's weights": encoder.weights_sha256 != manifest.encoder.weights_sha256,
            "the release of milcore": manifest.format < FORMAT,
        }
        revision = Revision(
            study=manifest.id,
            name=self.earlier.name,
            changes=self.changes,
            other_differences=tuple(text for text, holds in differences.items() if holds),
        )
        return revision_files(self.earlier, revision)

    def _converted_copies(self, images: pd.DataFrame) -> int:
        """Count the images that reach the model a little changed, and refuse any that is another picture."""
        before = self.earlier.images[~self.earlier.images["bag"].isin(self.changes.left_out)]
        if before["bag"].tolist() != images["bag"].tolist():
            raise MilcoreError(f"The files now hold other images than the study scored. {_CHOOSE_FOLDER}")
        changed = before["digest"].to_numpy() != images["digest"].to_numpy()
        for then, now in zip(*(table[changed].to_dict("records") for table in (before, images)), strict=True):
            known = then.get("fingerprint", "").split()
            if known and not same_pictures(known, now["fingerprint"].split()):
                raise MilcoreError(f"{now['path']} is not the image that was scored. {_CHOOSE_FOLDER}")
        return int(changed.sum())


def _relabelled(bags: pd.DataFrame, labels: Mapping[str, str], outcome: Outcome) -> pd.DataFrame:
    names = [
        labels.get(bag, outcome.classes[code])
        for bag, code in zip(bags["bag"], outcome.codes(bags), strict=True)
    ]
    bags = bags.assign(label=[int(name in outcome.positive) for name in names])
    return bags.assign(**{CLASS: names}) if outcome.has_many else bags


def _without_image_labels(images: pd.DataFrame, relabelled: Collection[str]) -> pd.DataFrame:
    """Blank those of the relabelled cases. They went with the wrong outcome, and no others are known."""
    columns = {"image_label", image_label_source(images)} & set(images)
    is_stale = images["bag"].isin(list(relabelled))
    return images.assign(**{column: images[column].mask(is_stale, "") for column in columns})


def _located(library: ImageLibrary, images: pd.DataFrame) -> tuple[Path, pd.DataFrame]:
    """Find the folder of scans, and give the images and their masks the paths that they have in it now."""
    if (root := library.folder) is None:
        raise MilcoreError(f"The study's images are not on this computer. {_CHOOSE_FOLDER}")

    def path_now(path: str) -> str:
        if (file := library.locate(path)) is None:
            raise MilcoreError(f"Training again needs '{path}', which is not in {root}. {_CHOOSE_FOLDER}")
        return (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()

    def cell_now(cell: str) -> str:
        return write_cell(with_masks(read_cell(cell), path_now))

    images = images.assign(path=images["path"].map(path_now))
    if "region" in images and library.study.manifest.finds_lesions:
        images["region"] = images["region"].map(cell_now)
    return root, images


def _rendered(simulation: simulate.Simulation, on_progress: OnProgress) -> Path:
    """Draw a simulated cohort among the uploaded scans, unless it lies there already, and give its table."""
    key = hashlib.sha256(simulation.model_dump_json().encode()).hexdigest()[:8]
    table = scans_home() / f"simulated-{simulation.kind}-{key}" / "cohort.csv"
    if table.is_file():
        return table
    return simulate.write_cohort(
        simulation, table.parent, lambda done, total: on_progress(Progress("Drawing the images", done, total))
    )
