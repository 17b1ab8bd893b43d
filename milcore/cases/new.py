"""A user's own case, as the case view shows it and as a zip to keep. Importing this loads torch."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from zipfile import ZipFile

import numpy as np
from PIL import Image

from milcore.cases import names
from milcore.cases.case import Case
from milcore.cases.context import peers
from milcore.cases.markup import PICTURE_SIZE, case_report
from milcore.cases.regions import FrameRegions
from milcore.cases.thumbnails import poster, thumbnail
from milcore.cases.worklist import Worklist
from milcore.imaging import Boxes, Frame, Preprocessing, Scan, crop_box, digest
from milcore.imaging.bags import Bag, BagWarning, Instance
from milcore.mil.finder import Found
from milcore.pipelines.inference import saved
from milcore.pipelines.inference.corrections import with_boxes
from milcore.pipelines.inference.new_case import ScoredCase, keeping, score_case, unfamiliar
from milcore.pipelines.inference.scorer import Scorer
from milcore.tables.dictionary import Dictionary
from milcore.version import __version__


@dataclass(frozen=True)
class NewCase:
    scorer: Scorer
    scored: ScoredCase
    sample_note: str = ""
    origin: str = ""
    """Which study saved it, if it is a saved case."""

    @cached_property
    def case(self) -> Case:
        """With every image ticked, and no clinical value yet."""
        study, bag, encoded = self.scorer.study, self.scored.bag, self.scored.encoded
        clips = {place: bag.instances[place].indices for place in bag.where(lambda image: image.is_clip)}
        labels = names.labels(bag.names, [image.view for image in bag.instances], clips)
        first, *others = bag.names
        case = Case(
            study=study,
            name="Sample case" if self.sample_note else "New case",
            method=study.manifest.recipe.image_method,
            image_names=bag.names,
            labels=labels,
            details=names.details(
                [{"side": image.side or ""} for image in bag.instances], labels, Dictionary()
            ),
            clips=clips,
            angles=bag.angles,
            embeddings=study.feature_space.embed(encoded.reference_features),
            all_scores=self.scored.scores,
            thresholds=study.manifest.thresholds,
            validation=study.manifest.validations[0],
            folds=encoded.folds,
            patients=study.owners([image.digest for image in bag.instances]),
            description=self.sample_note
            or self.origin
            or first + (f" and {len(others)} more" if others else ""),
            unfamiliar=frozenset(unfamiliar(study, encoded).nonzero()[0].tolist()),
            regions={
                place: _regions(bag.instances[place], found)
                for place, found in enumerate(encoded.found(bag))
                if found
            },
        )
        return self._warned(case, self.scored)

    def corrected(self, boxes: Mapping[str, Boxes]) -> "NewCase":
        """Score it again with other boxes on the instances that are named. Nothing is encoded."""
        bag = with_boxes(self.scored.bag, boxes)
        return replace(self, scored=score_case(self.scorer, bag, self.scored.encoded))

    def without(self, images: Collection[int]) -> Case:
        """With the risks and the warnings of the smaller bag."""
        case = self.case.without(images)
        if not case.left_out:
            return case
        smaller = keeping(self.scorer, self.scored, case.kept.tolist())
        return self._warned(replace(case, rescored=smaller.scores), smaller)

    @staticmethod
    def _warned(case: Case, scored: ScoredCase) -> Case:
        def is_plain_to_see(warning: BagWarning) -> bool:
            """The player marks a clip's scored frames."""
            return warning.kind == "sampled" and scored.bag.instances[warning.instances[0]].is_clip

        # Doubts about the risk come before files that could not be read.
        said = sorted((w for w in scored.warnings if not is_plain_to_see(w)), key=lambda w: bool(w.file))
        return replace(
            case,
            uncorrected=scored.uncorrected,
            warnings=tuple(warning.message for warning in said if not warning.is_note),
            notes=tuple(warning.message for warning in said if warning.is_note),
        )


def _regions(instance: Instance, found: list[Found]) -> dict[int, FrameRegions]:
    return {
        index: FrameRegions.of(own, outline.boxes if outline else ())
        for index, own, outline in zip(instance.indices, found, instance.outlines, strict=True)
    }


def zipped(new: NewCase, shown: Case, worklist: Worklist | None) -> bytes:
    """Pack the case as it is `shown`, with its ticks and choices. Nothing tells of the original files."""
    preprocessing, kept = new.scorer.recipe.preprocessing, shown.kept.tolist()
    bag = _anonymous(new, kept)
    scored = score_case(new.scorer, bag, new.scored.encoded.keeping(kept))
    case = NewCase(new.scorer, scored, new.sample_note).case
    case = replace(case, method=shown.method, recalibration=shown.recalibration, columns=shown.columns)
    probabilities, case = case.scores.image_probabilities(), case.explaining(*shown.explained)
    file, images, thumbnails = io.BytesIO(), [], []
    with ZipFile(file, "w") as archive:
        for instance, probability in zip(bag.instances, probabilities, strict=True):
            frames = [_without_surround(frame, preprocessing) for frame in instance.frames()]
            archive.writestr(instance.name, _encoded(frames, is_clip=instance.is_clip))
            images.append(_image(instance, frames, probability))
            thumbnails.append(thumbnail(poster(frames), size=PICTURE_SIZE, cut_to=preprocessing))
        archive.writestr(saved.RECORD, _record(case, bag, images).model_dump_json(indent=2))
        archive.writestr(saved.REPORT, case_report(case, thumbnails.__getitem__, peers(case, worklist)))
    return file.getvalue()


def _anonymous(new: NewCase, kept: list[int]) -> Bag:
    """The kept instances under names such as `image-2_22.5deg.png` and `image-3_L1.tif`, which give an angle
    and a view back."""
    bag, instances = new.scored.bag.keeping(kept), []
    for number, (place, instance) in enumerate(zip(kept, bag.instances, strict=True), 1):
        parts = [f"{'simulated' if new.sample_note else 'image'}-{number}"]
        # With no other file to compare it with, P37 in a name may as well be the patient.
        if new.case.size > 1 and names.is_view(label := new.case.labels.get(place, "")):
            parts.append(label)
        if not np.isnan(instance.angle):
            parts.append(f"{np.format_float_positional(instance.angle, trim='-')}deg")
        name = "_".join(parts) + (".tif" if instance.is_clip else ".png")
        scan = Scan(name, "image", frame_rate=instance.scan.frame_rate)
        instances.append(replace(instance, name=name, scan=scan, own_angle=np.nan))
    found = {warning.kind for warning in bag.warnings}
    notes = tuple(BagWarning(kind, message) for kind, message in saved.MIXTURES.items() if kind in found)
    return Bag(tuple(instances), notes=notes)


def _without_surround(frame: Frame, preprocessing: Preprocessing) -> Frame:
    """Black outside the model's crop, which is where a name would be burned in.

    The frame keeps its size, so that a fixed crop falls on the same pixels again. An automatic one is kept
    as the frame's region: found afresh, it might differ.
    """
    box, pixels = crop_box(frame, preprocessing), np.zeros_like(frame.pixels)
    box.cut(pixels)[:] = box.cut(frame.pixels)
    return replace(frame, pixels=pixels, region=box if preprocessing.crop == "auto" else frame.region)


def _encoded(frames: list[Frame], *, is_clip: bool) -> bytes:
    (first, *rest), file = (Image.fromarray(frame.pixels) for frame in frames), io.BytesIO()
    if is_clip:  # An animated PNG would merge two frames that are alike.
        first.save(file, "TIFF", save_all=True, append_images=rest, compression="tiff_adobe_deflate")
    else:
        first.save(file, "PNG")
    return file.getvalue()


def _image(instance: Instance, frames: list[Frame], probability: float) -> saved.SavedImage:
    rate, span = instance.scan.frame_rate, instance.indices[-1] - instance.indices[0]
    return saved.SavedImage(
        file=instance.name,
        probability=probability,
        frames=tuple(
            saved.SavedFrame(
                digest=digest(frame.pixels),
                region=frame.region,
                spacing_mm=frame.spacing_mm,
                aspect=frame.aspect,
                boxes=outline.boxes if outline else (),
            )
            for frame, outline in zip(frames, instance.outlines, strict=True)
        ),
        is_clip=instance.is_clip,
        frame_rate=rate * (len(frames) - 1) / span if rate and span else None,
        side=instance.side,
    )


def _record(case: Case, bag: Bag, images: list[saved.SavedImage]) -> saved.SavedCase:
    manifest = case.study.manifest
    return saved.SavedCase(
        milcore=__version__,
        study=case.study.name,
        study_id=manifest.id,
        build=manifest.build,
        outcome=manifest.label_names[1],
        method=case.method,
        risks={method: case.risk(method).value for method in case.methods},
        classes={
            method: dict(zip(case.outcome.classes, case.risk(method).classes.tolist(), strict=True))
            for method in case.methods
            if case.outcome.has_many
        },
        recalibration=case.recalibration.description if case.recalibration else None,
        values=dict(case.columns),
        warnings=case.warnings,
        mixtures=tuple(kind for kind in saved.MIXTURES if any(note.kind == kind for note in bag.notes)),
        images=images,
    )
