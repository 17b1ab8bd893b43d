"""Burned-in text. The fonts of OpenCV and Pillow change between releases, so the letters are drawn here."""

import cv2
import numpy as np

# Strokes through points "xy" on a grid 4 wide and 6 high; a comma lifts the pen.
STROKES = {
    "A": "06 20 46,14 34",
    "C": "41 30 10 01 05 16 36 45",
    "D": "00 06 26 45 41 20 00",
    "E": "40 00 06 46,03 33",
    "G": "41 30 10 01 05 16 36 45 43 23",
    "H": "00 06,40 46,03 43",
    "I": "10 30,20 26,16 36",
    "L": "00 06 46",
    "M": "06 00 24 40 46",
    "O": "10 30 41 45 36 16 05 01 10",
    "R": "06 00 30 41 42 33 03,23 46",
    "S": "41 30 10 01 02 13 33 44 45 36 16 05",
    "T": "00 40,20 26",
    "U": "00 05 16 36 45 40",
    "V": "00 26 40",
    "0": "10 30 41 45 36 16 05 01 10",
    "1": "11 20 26",
    "2": "01 10 30 41 42 06 46",
    "3": "01 10 30 41 42 33 23,33 44 45 36 16 05",
    "4": "36 30 04 44",
    "5": "40 00 03 12 32 43 45 36 16 05",
    "6": "30 10 01 05 16 36 45 44 33 03",
    "7": "00 40 16",
    "8": "13 02 01 10 30 41 42 33 13 04 05 16 36 45 44 33",
    "9": "16 36 45 41 30 10 01 02 13 43",
    "°": "00 20 22 02 00",
    " ": "",
}
SCALE = 1.5
ADVANCE = 9
INK = (205, 205, 205)


def write(image: np.ndarray, text: str, left: int, top: int) -> None:
    for place, letter in enumerate(text):
        for stroke in filter(None, STROKES[letter].split(",")):
            points = np.array([[int(x), int(y)] for x, y in map(tuple, stroke.split())]) * SCALE
            sixteenths = ((points + np.array([left + place * ADVANCE, top])) * 16).astype(np.int32)
            cv2.polylines(image, [sixteenths], False, INK, 1, cv2.LINE_AA, shift=4)


def mark_simulated(image: np.ndarray) -> None:
    write(image, "SIMULATED", 10, 9)
