"""What the held-out models made of each image, as a table."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from milcore.analysis.series import Scored
from milcore.mil.finder import FOUND_FROM
from milcore.mil.methods import HEADS
from milcore.outcome import CLASS
from milcore.study import Study
from milcore.study.images import StoredInstance

_INTERNAL = ["digest", "fingerprint", "region"]


def attention_weights(study: Study, validation: str) -> dict[str, np.ndarray]:
    """By attention method, for each row of `study.images`. A case's weights sum to 1."""
    heads = (head for head in study.manifest.recipe.heads if HEADS[head].attends)
    return {
        head: np.exp(study.output(validation, head).log_weights.astype(float)).mean(0).clip(max=1)
        for head in heads
    }


def image_outputs(study: Study, validation: str, cases: Collection[str] | None = None) -> pd.DataFrame:
    """A row per image or clip of `cases`, by default of all. `id` joins it to the study's predictions.

    After the case and the image's own columns come `image_probability`, and for each attention method its
    `attention_METHOD` and `contribution_METHOD`, the image's share of the case's logit. None is recalibrated.
    With more than two classes, `contributions_for` names the two whose log-odds that logit is.
    """
    own = study.images.drop(columns=_INTERNAL, errors="ignore")
    tested = study.splits[(study.splits["validation"] == validation) & (study.splits["role"] == "test")]
    bags = study.bags.set_index("bag").assign(validation=validation, fold=tested.set_index("bag")["fold"])
    about = bags.loc[own["bag"], ["patient", "center", "label", "validation", "fold"]].reset_index(names="id")
    outputs = {"image_probability": study.image_probabilities(validation)}
    for head, weights in attention_weights(study, validation).items():
        outputs[f"attention_{head}"] = weights
        outputs[f"contribution_{head}"] = (
            study.output(validation, head).contributions.mean(0) @ study.manifest.outcome.contrast()
        )
    if (outcome := study.manifest.outcome).has_many:
        about.insert(4, "class", bags[CLASS].loc[own["bag"]].to_numpy())
        about["contributions_for"] = " against ".join(outcome.classes[k] for k in outcome.usual_contrast)
    own = own.drop(columns="bag").rename(columns={name: f"{name} (table)" for name in (*about, *outputs)})
    table = about.join(own).assign(**outputs)
    return table if cases is None else table[table["id"].isin(cases)].reset_index(drop=True)


def outputs_of(study: Study, series: Sequence[Scored]) -> pd.DataFrame:
    """Tabulate the images of each series' cases, under its validation."""
    tables = [image_outputs(study, one.validation, one.rows["id"]) for one in series]
    return pd.concat(tables).assign(recalibration="none")


def outlined_frames(study: Study, validation: str) -> pd.DataFrame:
    """Tabulate how the held-out finders did on each frame that is outlined, or marked as having no lesion.

    `row` is a frame's row of `study.images`, and `place` its place among that row's scored frames.
    """
    findings = study.findings(validation)
    assert findings is not None
    frames = pd.DataFrame({"row": study.frame_owners, "outlined": findings.outlined})
    frames["place"] = frames.groupby("row").cumcount()
    frames["bag"] = study.images["bag"].to_numpy()[study.frame_owners]
    frames = frames.assign(hit=findings.hit, dice=findings.dice, found=findings.presence >= FOUND_FROM)
    return frames.dropna(subset="outlined")


def misses(study: Study, validation: str) -> pd.DataFrame:
    """List the frames whose peak is off the outline, the least overlap first.

    `image` and `frame` are those of the `Selection` that opens one.
    """
    missed = outlined_frames(study, validation).query("hit == 0").sort_values("dice", kind="stable")
    instances = map(StoredInstance.from_row, study.images.iloc[missed["row"]].to_dict("records"))
    places = zip(instances, missed["place"], strict=True)
    return missed.assign(
        image=study.images.groupby("bag").cumcount().to_numpy()[missed["row"]] + 1,
        frame=[instance.indices[place] + 1 if instance.is_clip else 0 for instance, place in places],
    )
