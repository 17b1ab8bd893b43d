"""Cohorts and encoders small enough to train on in a test."""

import numpy as np
import pandas as pd
from PIL import Image


def write_cohort(folder, *, patients=36, seed=0, prefix="P", radial=False, outlines=None, classes=2):
    """Noise, with a bright square in some images of a positive bag. Returns the table's path.

    A radial cohort has two eyes a patient, of which the left is healthy, and six angles an eye.
    With `outlines` as "masks" or "boxes", a `region` column outlines each square, and says where none is.
    With three `classes`, a third of the patients are borderline, and have a dark square.
    """
    random = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    rows = []
    for number in range(patients):
        patient = f"{prefix}{number:03}"
        for eye in ("OD", "OS") if radial else ("",):
            borderline = classes == 3 and number % 3 == 1
            positive = (number % 3 == 0 or borderline) and eye != "OS"
            kind = "borderline" if borderline else "malignant"
            for view in range(6 if radial else number % 4 + 1):
                pixels = random.integers(20, 120, (48, 64), dtype=np.uint8)
                lesion = positive and (view == 0 or random.random() < 0.4)
                mask, box = np.zeros(pixels.shape, bool), "none"
                if lesion:
                    top, left = random.integers(4, 20, 2)
                    mask[top : top + 24, left : left + 24] = True
                    pixels[mask] = pixels[mask] // 8 if borderline else pixels[mask] + 120
                    box = f"{left} {top} {left + 24} {top + 24}"
                name = f"images/{patient}{eye}_{view}.png"
                Image.fromarray(pixels).save(folder / name)
                row = {"patient": patient, "center": "North" if number % 2 else "South", "image": name}
                row |= {"label": kind if positive else "benign", "image_label": kind if lesion else "benign"}
                row["age"] = 40 + number
                if outlines == "masks":
                    (folder / "masks").mkdir(exist_ok=True)
                    row["region"] = name.replace("images/", "masks/")
                    Image.fromarray(mask).save(folder / row["region"])
                elif outlines:
                    row["region"] = box
                if radial:
                    status = "healthy" if eye == "OS" else "infected"
                    row |= {"bag": f"{patient}-{eye}", "angle": 30 * view, "status": status}
                rows.append(row)
    pd.DataFrame(rows).to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"


def write_encoder(folder, architecture, *, seed=0):
    """Random weights in a file, standing in for pretrained ones."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed)
    path = folder / f"{architecture}.safetensors"
    save_file(timm.create_model(architecture, num_classes=0).state_dict(), path)
    return path


def bag_frames(library, bag):
    rows = library.study.rows(bag)
    return [library.frame(row) for row in range(rows.start, rows.stop)]
