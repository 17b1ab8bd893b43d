"""What a case's images are called on screen."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from milcore.tables.dictionary import Dictionary

_LONGEST = 12
_VIEW = re.compile(r"[A-Za-z]{1,2}\d{1,2}")


def labels(files: Sequence[str], views: Sequence[str], clips: Collection[int]) -> dict[int, str]:
    """By place, a short name that no other image of the case has: its view, or for a clip what sets its
    file's name apart. Other clips are numbered, and other stills are left out."""
    wanted = [
        view or (apart if place in clips else "")
        for place, (view, apart) in enumerate(zip(views, _set_apart(files), strict=True))
    ]
    uses = Counter(wanted)
    own = {
        place: name
        for place, name in enumerate(wanted)
        if uses[name] == 1 and len(name) <= _LONGEST and re.search(r"[^\W\d]", name)
    }
    return {place: f"Clip {place + 1}" for place in clips} | own


def is_view(label: str) -> bool:
    """Whether it reads like L1, and so is no one's name."""
    return bool(_VIEW.fullmatch(label))


def details(
    columns: Sequence[Mapping[str, str]],
    labels: Mapping[int, str],
    dictionary: Dictionary,
    *,
    first: str = "image_label",
) -> dict[int, dict[str, str]]:
    """By place, each image's values under the same titles, the one for the filmstrip first: its own label,
    or else its view. A column is left out if it is blank, or is the images' names already."""
    said = [
        name
        for name in columns[0]
        if any(image[name] not in ("", labels.get(place)) for place, image in enumerate(columns))
    ]
    said.sort(key=lambda name: (name != first, name != "view", name == "side"))
    entries = {name: dictionary[name] for name in said}
    return {
        place: {entry.title: entry.value(image[name]) for name, entry in entries.items()}
        for place, image in enumerate(columns)
    }


def _set_apart(files: Sequence[str]) -> list[str]:
    stems = [re.sub(r"\.[A-Za-z]\w{1,3}$", "", re.split(r"[/\\!]", file)[-1]) for file in files]
    words = [re.findall(r"[^\W_]+", stem) for stem in stems]
    if len(words) == 1:
        return [words[0][-1] if len(words[0]) > 1 and is_view(words[0][-1]) else ""]
    shared = set.intersection(*map(set, words))
    own = [[word for word in stem if word not in shared] for stem in words]
    return [next(filter(is_view, reversed(stem)), " ".join(stem)) for stem in own]
