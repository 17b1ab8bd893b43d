"""Does attention find the positive images, and at what cost to the risks? All on held-out cases.

python benchmarks/attention.py STUDY...
"""

import sys

import pandas as pd

import milcore
from milcore.analysis.image_outputs import attention_weights
from milcore.analysis.sections.positive_images import IMAGE_LABEL, image_grades

METHOD, CONTROL, VALIDATION = "gated-uncertainty", "mil-mean", "kfold"


def row(study: milcore.Study) -> dict[str, object]:
    weights = attention_weights(study, VALIDATION)[METHOD]
    images = pd.DataFrame(
        {"bag": study.images["bag"], "positive": image_grades(study, IMAGE_LABEL), "weight": weights}
    )
    mixed = images[images.groupby("bag")["positive"].transform("nunique") > 1]
    cases = mixed.groupby("bag")
    held_out = study.predictions.query("validation == @VALIDATION")
    results = {each.method: each.metrics for each in milcore.evaluate(held_out, resamples=1)}
    return {
        "Study": study.name,
        "Cases": cases.ngroups,
        "Chance": cases["positive"].mean().mean(),
        "Top image": mixed.loc[cases["weight"].idxmax(), "positive"].mean(),
        "Weight": (mixed["weight"] * mixed["positive"]).sum() / cases.ngroups,
    } | {
        f"{measure}, {method}": results[method][measure].estimate
        for measure in ("auroc", "log_loss")
        for method in (CONTROL, METHOD)
    }


if __name__ == "__main__":
    table = pd.DataFrame(row(milcore.open_study(name)) for name in sys.argv[1:])
    print(table.round(3).to_string(index=False))
