"""Studies with made-up risks, in which the effects of the encoder and of the pooling are known."""

from datetime import date

import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from scipy.special import expit

from milcore.mil.recipe import load_recipe
from milcore.study import Study, layout
from milcore.study.manifest import EncoderIdentity, Manifest

METHODS = ("instance-mean", "mil-mean", "mil-max", "gated")


def made_up_manifest(recipe, **changes):
    values = {
        "id": "0123abcd",
        "build": "0123abcd",
        "created": date(2026, 1, 1),
        "label_names": ("benign", "malignant"),
    }
    values |= {"encoder": EncoderIdentity(name=recipe.encoder, weights_sha256=None, width=8)}
    values |= {"data_sha256": "made-up", "validations": ("kfold",), "model_folds": ("1", "2", "3")}
    values |= {"trained_bag_sizes": (2, 2), "thresholds": {}, "versions": {"torch": "2.0"}}
    return Manifest(recipe=recipe, **values | changes)


def made_up_study(
    folder, encoder, *, signal=1.0, pooling=None, patients=150, draw=0, manifest=(), **settings
):
    """Each patient has two cases. `signal` separates the outcomes, and `pooling` adds to it by method."""
    recipe = load_recipe("fast", {"encoder": encoder, "methods": METHODS, "split_seed": 0} | settings)
    owners = np.arange(2 * patients) // 2
    labels = (owners % 3 == 0).astype(int)
    folds = np.random.default_rng(recipe.split_seed).permutation(patients)[owners] % 3 + 1
    bags = pd.DataFrame({"bag": [f"B{n}" for n in range(len(owners))], "patient": [f"P{n}" for n in owners]})
    bags = bags.assign(center="", label=labels)
    random = np.random.default_rng([draw, recipe.seed, *encoder.encode()])
    noise = random.normal(size=len(bags))
    tables = [
        bags.rename(columns={"bag": "id"}).assign(
            validation="kfold",
            fold=folds,
            method=method,
            probability=expit(
                (signal + (pooling or {}).get(method, 0)) * labels
                - 1
                + noise
                + random.normal(0, 0.2, len(bags))
            ),
        )
        for method in recipe.methods
    ]
    images = (
        pd.DataFrame({"bag": bags["bag"].repeat(2)}).reindex(columns=layout.IMAGE_COLUMNS).assign(frame=0)
    )
    folder.mkdir(parents=True)
    for name, table in {
        layout.BAGS: bags,
        layout.IMAGES: images,
        layout.PREDICTIONS: pd.concat(tables),
    }.items():
        table.to_csv(folder / name, index=False)
    save_file({"embeddings": np.zeros((len(images), 2), np.float16)}, folder / layout.OUTPUTS)
    (folder / layout.MANIFEST).write_text(made_up_manifest(recipe, **dict(manifest)).model_dump_json())
    return Study(folder)
