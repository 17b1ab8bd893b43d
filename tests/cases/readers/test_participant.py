import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from milcore.cases.readers import organising
from milcore.cases.readers import participant as participant_module
from milcore.cases.readers.participant import Answer, Participant, ReaderTask
from milcore.cases.readers.reader_study import events_of, reader_studies, responses, unaided_only
from milcore.errors import MilcoreError
from milcore.study import ImageLibrary
from tests.cases.review.readings import bags_of, copy_study, read, start
from tests.tiny import bag_frames


def file_order(participant, position, bag, library):
    """Where each image that the reader sees stands in the bag."""
    stored = [frame.pixels.tobytes() for frame in bag_frames(library, bag)]
    return [stored.index(image.frame.pixels.tobytes()) for image in participant.images(position, library)]


def test_readers_share_the_cases_and_each_has_a_seeded_order_of_their_own(library):
    made, (ada, bo) = start(library, size=12, seed=3)
    organising.add_reader(made.id, "Cy")
    orders = [bags_of(reader) for reader in organising.readers_of(made.id)]
    assert len({tuple(order) for order in orders}) == 3
    assert len({frozenset(order) for order in orders}) == 1
    assert [bags_of(each) for each in start(library, size=12, seed=3)[1]] == [bags_of(ada), bags_of(bo)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"readers": []}, "at least one reader"),
        ({"readers": ["Ada", " ada "]}, "Two readers are called"),
        ({"readers": ["x" * 61]}, "1 to 60"),
        ({"method": "oracle"}, "no kfold risks from 'oracle'"),
    ],
)
def test_a_refused_study_leaves_nothing_behind(library, options, message):
    with pytest.raises(MilcoreError, match=message):
        start(library, **options)
    assert reader_studies(library.study) == []


def test_the_model_is_refused_until_the_lock_and_the_outcome_until_the_close(library):
    made, (ada, bo) = start(library)
    with pytest.raises(MilcoreError, match="hidden until you lock"):
        Participant(ada.link).advice(1, library.study)
    with pytest.raises(MilcoreError, match="Lock your own answer first"):
        Participant(ada.link).answer(ReaderTask(1, Answer(0, 1)), Answer(0, 1))
    read(ada, 1, aided=None)
    bag = bags_of(ada)[0]
    advice = Participant(ada.link).advice(1, library.study)
    assert advice.risk == pytest.approx(library.study.scores(bag).probability("gated"), abs=1e-6)
    for reader, position in [(ada, 2), (bo, bags_of(bo).index(bag) + 1)]:
        with pytest.raises(MilcoreError, match="hidden until you lock"):
            Participant(reader.link).advice(position, library.study)
    with pytest.raises(MilcoreError, match="until the reader study is closed"):
        responses(made.id)


def test_a_locked_answer_stands_against_another_window_and_a_double_click(library):
    _, (ada, _) = start(library)
    one, other = Participant(ada.link), Participant(ada.link)
    one.answer(ReaderTask(1), Answer(1, 5))
    one.answer(ReaderTask(1), Answer(1, 5))
    with pytest.raises(MilcoreError, match="already answered"):
        other.answer(ReaderTask(1), Answer(0, 5))
    for incomplete in (Answer(None, 3), Answer(1, None), Answer(2, 3), Answer(1, 6)):
        with pytest.raises(MilcoreError, match="Choose a diagnosis"):
            one.answer(ReaderTask(2), incomplete)
    assert Participant(ada.link).next_step() == ReaderTask(1, Answer(1, 5))


def test_a_reader_resumes_where_they_stopped_and_may_leave_a_case_for_later(library):
    made, (ada, _) = start(library, size=3)
    read(ada, 1)
    resumed = Participant(ada.link)
    assert (resumed.finished, resumed.next_step()) == (1, ReaderTask(2))
    assert [resumed.next_step(postponed=left).position for left in ([2], [2, 3], [2, 3, 2])] == [3, 2, 3]
    read(ada, 2)
    read(ada, 3)
    assert Participant(ada.link).next_step() is None
    assert [reader.finished for reader in organising.readers_of(made.id)] == [3, 0]


def test_closing_or_replacing_a_link_stops_even_an_open_window(library):
    made, (ada, bo) = start(library)
    read(ada, 1)
    adas, bos = Participant(ada.link), Participant(bo.link)
    organising.renew_link(ada)
    with pytest.raises(MilcoreError, match="no longer works"):
        adas.answer(ReaderTask(2), Answer(0, 1))
    assert Participant(organising.readers_of(made.id)[0].link).finished == 1
    organising.close(made.id)
    with pytest.raises(MilcoreError, match="closed"):
        bos.answer(ReaderTask(1), Answer(0, 1))
    with pytest.raises(MilcoreError, match="closed"):
        organising.add_reader(made.id, "Cy")
    assert [event.text for event in events_of(made.id)][-2:] == [
        "Replaced the link of Ada",
        "Closed",
    ]


def test_a_reader_can_be_corrected_or_removed_until_their_first_answer(library):
    made, (ada, bo) = start(library, size=12)
    with pytest.raises(MilcoreError, match="Two readers are called"):
        organising.rename_reader(ada, "bo")
    organising.rename_reader(ada, "ADA")
    read(ada, 1, aided=None)
    for change in (organising.remove_reader, lambda reader: organising.rename_reader(reader, "Cy")):
        with pytest.raises(MilcoreError, match="has begun"):
            change(ada)
    organising.remove_reader(bo)
    with pytest.raises(MilcoreError, match="no longer works"):
        Participant(bo.link)
    organising.add_reader(made.id, "Bo")
    readers = organising.readers_of(made.id)
    assert [reader.name for reader in readers] == ["ADA", "Bo"]
    assert bags_of(readers[1]) not in (bags_of(ada), bags_of(bo))


def test_an_archived_study_stops_even_an_open_window_and_comes_back_whole(library):
    made, (ada, _) = start(library)
    read(ada, 1)
    read(ada, 2, unaided=(1, 5), aided=None)
    window = Participant(ada.link)
    organising.set_archived(made.id, True)
    with pytest.raises(MilcoreError, match="archived"):
        window.answer(ReaderTask(3), Answer(0, 1))
    organising.set_archived(made.id, False)
    assert Participant(ada.link).next_step() == ReaderTask(2, Answer(1, 5))
    organising.close(made.id)
    unaided = unaided_only(responses(made.id))
    assert unaided["rating"].tolist() == [3, 10] and unaided.filter(like="model").columns.empty


def test_a_pause_is_not_counted_and_nor_is_a_window_left_open(library, monkeypatch):
    made, (ada, _) = start(library)
    seconds = iter([0, 4, 100, 103, 103, 500, 502.5, 600, 600])
    moments = (f"2030-01-01T00:{int(s // 60):02}:{s % 60:06.3f}+00:00" for s in seconds)
    monkeypatch.setattr(participant_module, "now", lambda: next(moments))
    participant, unaided, aided = Participant(ada.link), ReaderTask(1), ReaderTask(1, Answer(0, 2))
    for action in ("shown", "paused", "shown"):
        participant.clock(unaided, action)
    participant.answer(unaided, Answer(0, 2))
    for action in ("shown", "shown"):
        participant.clock(aided, action)
    participant.answer(aided, Answer(0, 2))
    read(ada, 2)
    organising.close(made.id)
    table = responses(made.id)
    np.testing.assert_array_equal(table["seconds"], [4 + 3, 2.5, np.nan, np.nan])
    assert table["showings"].tolist() == [2, 2, 0, 0]


def test_image_order_owes_nothing_to_file_order(library):
    """In this cohort the first file of a positive case always shows the lesion."""
    _, readers = start(library, size=36, readers=list("ABCDEFGH"))
    orders = [
        file_order(Participant(reader.link), position, bag, library)
        for reader in readers
        for position, bag in enumerate(bags_of(reader), start=1)
        if library.study.bag_sizes[bag] == 4
    ]
    assert all(sorted(order) == [0, 1, 2, 3] for order in orders)
    places = Counter(order.index(0) for order in orders)
    assert len(orders) == 72 and all(7 <= places[place] <= 29 for place in range(4))  # 18 ± 3 SD


def test_angles_and_the_models_values_stay_with_their_images(tiny_study, tmp_path):
    study = copy_study(tiny_study, tmp_path / "radial")
    study.images["angle"] = 30.0 * study.images.groupby("bag").cumcount()
    library = ImageLibrary(study)
    _, (ada, _) = start(library, size=36)
    participant, position = Participant(ada.link), bags_of(ada).index("P003") + 1
    order = file_order(participant, position, "P003", library)
    assert order != sorted(order)
    assert [image.frame.angle for image in participant.images(position, library)] == [
        30 * place for place in order
    ]
    read(ada, position, aided=None)
    advice, scores = participant.advice(position, study), study.scores("P003")
    np.testing.assert_array_equal(advice.image_risks, scores.image_probabilities()[order])
    np.testing.assert_array_equal(advice.attention, scores.attention("gated")[order])


def another_picture(file):
    shutil.copy(next(other for other in sorted(file.parent.iterdir()) if other != file), file)


@pytest.mark.parametrize("spoil", [Path.unlink, lambda file: file.write_bytes(b"\x89PNG"), another_picture])
def test_a_bad_file_is_named_to_the_organiser_and_not_to_the_reader(library, tmp_path, spoil):
    folder = shutil.copytree(library.folder, tmp_path / "malignant")
    library = ImageLibrary(library.study, folder)
    made, (ada, _) = start(library)
    bag = bags_of(ada)[0]
    spoil(next(folder.rglob(f"{bag}_0.png")))
    for _ in range(2):
        with pytest.raises(MilcoreError) as refusal:
            Participant(ada.link).images(1, library)
        assert str(refusal.value) == "This case could not be opened. The organiser's page says why."
    [problem] = [event for event in events_of(made.id) if event.is_problem]
    assert f"{bag}_0.png" in problem.text


def test_no_reader_study_starts_on_a_picture_that_was_not_scored(library, tmp_path):
    folder = shutil.copytree(library.folder, tmp_path / "scans")
    another_picture(next(folder.rglob("P003_2.png")))
    with pytest.raises(MilcoreError, match=r"P003_2\.png.*not the image that was scored"):
        start(ImageLibrary(library.study, folder), size=36)


def test_cases_without_their_images_are_not_drawn(library, tmp_path):
    folder = shutil.copytree(library.folder, tmp_path / "images")
    next(folder.rglob("P003_2.png")).unlink()
    _, (ada, _) = start(ImageLibrary(library.study, folder), size=35, scheme="random")
    assert set(bags_of(ada)) == set(library.study.bags["bag"]) - {"P003"}


def test_a_renamed_study_is_found_by_its_id(library, own_home):
    _, (ada, _) = start(library)
    with pytest.raises(MilcoreError, match="no longer on the server"):
        Participant(ada.link).find_study()
    copy_study(library.study, own_home / "studies" / "renamed")
    assert Participant(ada.link).find_study().name == "renamed"
