"""A scanner's screen that names its patient."""

import cv2
import numpy as np

SHAPE = (360, 480)
FAN = cv2.ellipse(np.zeros(SHAPE, np.uint8), (250, 50), (280, 280), 0, 50, 130, 1, -1).astype(bool)


def screen(seed=0, *, paint=70, ink=255, beside=True):
    """Its pixels, and a mask of its writing: in a banner, and perhaps beside the fan, inside any crop."""
    grain = cv2.blur(np.random.default_rng(seed).integers(20, 200, SHAPE, dtype=np.uint8), (5, 2))
    pixels = cv2.circle(grain * FAN, (250, 210), 45, 0, -1)  # with a cyst
    pixels[:32] = paint
    banner, corner = np.zeros((2, *SHAPE), np.uint8)
    cv2.putText(banner, "DOE, Jane  23/04/1961  RX482133", (12, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    if beside:
        cv2.putText(corner, "JANE DOE", (330, 80), cv2.FONT_HERSHEY_SIMPLEX, 0.45, 255)
    pixels[banner > 100], pixels[corner > 100] = ink, 230
    return pixels, (banner > 100) | (corner > 100)
