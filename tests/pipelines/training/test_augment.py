import torch
from hypothesis import given
from hypothesis import strategies as st

from milcore.mil.nn.batch import Batch
from milcore.mil.recipe import Augmentation, load_recipe
from milcore.pipelines.training.augmentation import augment

seeds = st.integers(0, 10_000)


def identical_images(sizes):
    image = torch.rand(1, 3, 16, 16)
    return Batch.of(image.repeat(sum(sizes), 1, 1, 1), torch.tensor(sizes))


def test_no_settings_change_nothing_and_a_certain_flip_mirrors():
    batch = identical_images([2])
    assert augment(batch, Augmentation()).instances.equal(batch.instances)
    torch.testing.assert_close(augment(batch, Augmentation(flip=1)).instances, batch.instances.flip(-1))


@given(seeds)
def test_an_eyes_scans_change_together_and_ultrasound_images_apart(seed):
    torch.manual_seed(seed)
    batch = identical_images([6, 6])
    radial = augment(batch, load_recipe("radial-oct").augmentation)
    first, second = (radial.instances[radial.bag == bag] for bag in (0, 1))
    torch.testing.assert_close(first, first[:1].expand_as(first))
    assert not torch.allclose(first[0], second[0])
    ovarian = augment(batch, load_recipe("ovarian-ultrasound").augmentation).instances
    assert not torch.allclose(ovarian[0], ovarian[1])


@given(seeds)
def test_dropping_and_shuffling_keep_angles_with_their_images_and_empty_no_bag(seed):
    torch.manual_seed(seed)
    angles = torch.arange(9.0)
    batch = Batch.of(angles[:, None], torch.tensor([6, 2, 1]), angles)
    changed = augment(batch, Augmentation(drop_images=2, shuffle=True))
    assert changed.instances[:, 0].equal(changed.angles)
    assert changed.bag.equal(batch.bag[changed.angles.long()])
    assert (torch.bincount(changed.bag, minlength=3) >= torch.tensor([4, 1, 1])).all()


def test_blacking_out_touches_only_the_lower_part():
    torch.manual_seed(0)
    batch = Batch.of(torch.ones(20, 3, 40, 40), torch.tensor([20]))
    images = augment(batch, Augmentation(blackout=1, blackout_height=0.25)).instances
    assert images[:, :, :30].all()
    assert not images[:, :, -1].any()
