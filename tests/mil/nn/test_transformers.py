"""Small random models of each kind, saved as transformers publishes them, against its own output."""

import json
import sys

import pytest
import torch

from milcore import MilcoreError
from milcore.mil.nn.encoder import Encoder
from milcore.mil.recipe import load_recipe

pytestmark = pytest.mark.slow
IMAGES = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
VIT = {
    "hidden_size": 32,
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "patch_size": 16,
    "image_size": 64,
}
MLP = {"intermediate_size": 48}
TEXT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
STAGES = {"hidden_sizes": [8, 16, 24, 32], "depths": [1] * 4}


def published(folder, model, **settings):
    transformers = pytest.importorskip("transformers")

    torch.manual_seed(0)
    model = getattr(transformers, model)
    network = model(model.config_class(**settings)).eval().requires_grad_(False)
    for name, parameter in network.named_parameters():
        if "token" in name:  # which start as zeros
            parameter.normal_()
    network.save_pretrained(folder)
    normalisation = {"image_mean": [0.25] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(normalisation))
    return network


def start(folder, **settings):
    settings = {"encoder": str(folder), "preprocessing.size": 64, "features": "pooled"} | settings
    return Encoder.at_start(load_recipe("fast", settings)).requires_grad_(False)


def edit_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))


@pytest.mark.parametrize(
    ("model", "settings", "own_output"),
    [
        ("Dinov2WithRegistersModel", VIT | {"image_size": 96}, lambda n: n(IMAGES).pooler_output),
        ("DINOv3ViTModel", VIT | MLP | {"num_register_tokens": 4}, lambda n: n(IMAGES).pooler_output),
        ("ViTForImageClassification", VIT | MLP, lambda n: n.vit(IMAGES).last_hidden_state[:, 0]),
        ("CLIPModel", {"vision_config": VIT | MLP, "text_config": TEXT}, lambda n: n.vision_model(IMAGES)[1]),
        ("ResNetForImageClassification", STAGES, lambda n: n.resnet(IMAGES).pooler_output.flatten(1)),
        (
            "SwinModel",
            {"embed_dim": 8, "depths": [1] * 3, "num_heads": [1] * 3, "window_size": 4, "image_size": 64},
            lambda n: n(IMAGES).pooler_output,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_features_are_the_librarys_own_and_every_kind_has_a_grid(tmp_path, model, settings, own_output):
    network = published(tmp_path, model, **settings)
    encoder = start(tmp_path)
    torch.testing.assert_close(encoder(IMAGES), own_output(network))
    assert [values.tolist() for values in encoder.pixel_statistics] == [[0.25] * 3, [0.5] * 3]
    grids = [tuple(m.patches.shape[2:]) for m in encoder.adapter.feature_maps(IMAGES, "middle")]
    assert grids == {"Res": [(8, 8), (4, 4), (2, 2)], "Swi": [(8, 8), (4, 4), (4, 4)]}.get(
        model[:3], [(4, 4)] * 2
    )


def test_blocks_are_read_after_the_final_norm_and_without_the_registers(tmp_path):
    network = published(tmp_path, "Dinov2WithRegistersModel", **VIT)
    states = network(IMAGES, output_hidden_states=True).hidden_states
    expected = []
    for tokens in map(network.layernorm, states[2:4]):
        patches = tokens[:, 5:]
        expected += [tokens[:, 0], patches.mean(1), patches.amax(1), patches.std(1, correction=0)]
    encoder = start(tmp_path, features="middle")
    torch.testing.assert_close(encoder(IMAGES), torch.cat(expected, dim=1))

    encoder.freeze("partial")
    trained = [encoder.adapter._blocks[-1], encoder.network.layernorm]
    assert {p for p in encoder.parameters() if p.requires_grad} == {
        p for m in trained for p in m.parameters()
    }


def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    decoder = {"decoder_hidden_size": 16, "decoder_num_hidden_layers": 1, "decoder_num_attention_heads": 2}
    published(tmp_path, "ViTMAEForPreTraining", **VIT, **MLP, **decoder, decoder_intermediate_size=16)
    adapter, marked = start(tmp_path).adapter, IMAGES.clone()
    marked[:, :, :16, 48:] += 5
    plain, changed = (adapter.feature_maps(images, "middle")[0].patches for images in (IMAGES, marked))
    assert (plain - changed).abs().sum(1).flatten(1).argmax(1).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "dinov2"}, "no place in that network: .*register_tokens"),
        (
            {"num_hidden_layers": 3, "out_features": None, "out_indices": None, "stage_names": None},
            "no place",
        ),
        ({"num_hidden_layers": 5}, "lacks"),
        ({"mlp_ratio": 2}, "another shape"),
        (
            {"model_type": "own_net", "auto_map": {"AutoModel": "net.Net"}},
            "never runs a repository's own code",
        ),
        ({"model_type": "bert"}, "not a plain image encoder"),
    ],
)
def test_a_description_that_does_not_fit_is_refused(tmp_path, changes, message):
    published(tmp_path, "Dinov2WithRegistersModel", **VIT)
    edit_config(tmp_path, **changes)
    with pytest.raises(MilcoreError, match=message):
        start(tmp_path)


def test_a_folders_code_and_paths_are_left_behind_and_what_it_lacks_is_named(tmp_path, monkeypatch):
    published(tmp_path, "Dinov2Model", **VIT)
    edit_config(tmp_path, auto_map={"AutoModel": "net.Net"}, _name_or_path="/home/someone/run")
    (tmp_path / "net.py").write_text("raise SystemExit")
    kept = json.dumps(start(tmp_path).config)
    assert "net.Net" not in kept and "someone" not in kept

    (tmp_path / "preprocessor_config.json").unlink()
    with pytest.raises(MilcoreError, match=r"encoder_mean.* and .*encoder_std"):
        _ = start(tmp_path).pixel_statistics
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(MilcoreError, match=r"milcore\[transformers\]"):
        start(tmp_path)
