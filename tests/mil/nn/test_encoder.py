import pytest
import torch

from milcore.mil.nn.batch import Batch
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.head import Head
from milcore.mil.nn.model import Backbone, BagModel
from milcore.mil.recipe import load_recipe
from tests.tiny import write_encoder


def recipe_for(encoder, **settings):
    return load_recipe("ovarian-ultrasound", {"encoder": encoder, "preprocessing.size": 64} | settings)


@pytest.mark.network
@pytest.mark.parametrize(
    ("name", "size"), [("facebook/dinov2-small", 518), ("google/vit-base-patch16-224", 224)]
)
@torch.no_grad()
def test_renamed_weights_give_the_output_of_transformers(name, size):
    transformers = pytest.importorskip("transformers")

    torch.manual_seed(0)
    image = torch.randn(1, 3, size, size)
    expected = transformers.AutoModel.from_pretrained(name)(image).last_hidden_state[:, 0]
    encoder = Encoder.at_start(recipe_for(name, **{"preprocessing.size": size}))
    torch.testing.assert_close(encoder(image), expected, atol=2e-3, rtol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "frozen", "trained"),
    [
        ("convnext_small.fb_in22k_ft_in1k", "stages.2.blocks.26.mlp.fc2", "stages.3.blocks.0.mlp.fc2"),
        ("google/vit-base-patch16-224", "blocks.8.mlp.fc2", "blocks.9.mlp.fc2"),
        ("resnet50.a1_in1k", "layer3.5.bn3", "layer4.0.bn3"),
    ],
)
def test_a_training_step_changes_only_the_last_quarter_of_a_partly_frozen_encoder(name, frozen, trained):
    torch.manual_seed(0)
    recipe = recipe_for(name, pretrained=False)
    encoder = Encoder.at_start(recipe)
    encoder.freeze("partial")
    model = BagModel(Head("gated", encoder.width, recipe), Backbone(encoder)).train()
    before = {key: value.clone() for key, value in encoder.network.state_dict().items()}
    batch = Batch.of(torch.rand(3, 3, 64, 64), torch.tensor([2, 1]))

    model.head.loss(model(batch), torch.tensor([1, 0])).mean().backward()
    torch.optim.AdamW(model.parameters(), 1e-3, weight_decay=0).step()

    changed = [key for key, value in encoder.network.state_dict().items() if not value.equal(before[key])]
    assert f"{trained}.weight" in changed
    order = list(before)
    last_frozen = max(index for index, key in enumerate(order) if key.startswith(frozen))
    assert min(map(order.index, changed)) > last_frozen


@pytest.mark.parametrize("architecture", ["test_vit", "test_resnet"])
@torch.no_grad()
def test_mirror_averaged_features_ignore_left_and_right(architecture, tmp_path):
    file = write_encoder(tmp_path, architecture)
    encoder = Encoder.at_start(
        recipe_for(architecture, encoder_weights=str(file), features="blocks", mirror=True)
    )
    images = torch.rand(2, 3, 64, 64)
    torch.testing.assert_close(encoder(images), encoder(images.flip(-1)))
    assert not torch.allclose(encoder(images), encoder(images.flip(-2)))
