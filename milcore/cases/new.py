"""A user's own case, as the case view shows it. Importing this loads torch."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from milcore.cases import names
from milcore.cases.case import Case
from milcore.imaging.bags import BagWarning
from milcore.mil.methods import headline_method
from milcore.pipelines.inference.new_case import ScoredCase, keeping
from milcore.pipelines.inference.scorer import Scorer
from milcore.pipelines.inference.warnings import unfamiliar


@dataclass(frozen=True)
class NewCase:
    scorer: Scorer
    scored: ScoredCase
    sample_note: str = ""
    origin: str = ""
    """Which study saved it, if it is a saved case."""

    @cached_property
    def case(self) -> Case:
        """With every image ticked."""
        study, bag, encoded = self.scorer.study, self.scored.bag, self.scored.encoded
        clips = {place: bag.instances[place].indices for place in bag.where(lambda each: each.is_clip)}
        labels = names.labels(bag.names, [each.view for each in bag.instances], clips)
        first, *others = bag.names
        case = Case(
            study=study,
            name="Sample case" if self.sample_note else "New case",
            method=headline_method(study.methods),
            image_names=bag.names,
            labels=labels,
            details=names.details([{"side": each.side or ""} for each in bag.instances], labels),
            clips=clips,
            angles=bag.angles,
            embeddings=study.feature_space.embed(encoded.reference_features),
            all_scores=self.scored.scores,
            thresholds=study.manifest.thresholds,
            validation=study.manifest.validations[0],
            folds=encoded.folds,
            patients=study.owners([each.digest for each in bag.instances]),
            description=self.sample_note
            or self.origin
            or first + (f" and {len(others)} more" if others else ""),
            unfamiliar=frozenset(unfamiliar(study, encoded).nonzero()[0].tolist()),
        )
        return self._warned(case, self.scored)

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
            warnings=tuple(warning.message for warning in said if not warning.is_note),
            notes=tuple(warning.message for warning in said if warning.is_note),
        )
