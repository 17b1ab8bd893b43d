"""Weights load whole or not at all, from wherever they come."""

import argparse
import json
import ssl
from datetime import date
from types import SimpleNamespace
from unittest import mock

import huggingface_hub
import pytest
import timm
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

from milcore import MilcoreError
from milcore.mil.encoders import REVISIONS, SHORT_LIST, WEIGHTS_FILE, is_downloaded, supplied_weights
from milcore.mil.nn import weights
from milcore.mil.nn.encoder import Encoder
from milcore.mil.nn.weights import converted
from milcore.mil.recipe import load_recipe
from tests.tiny import write_encoder

IMAGES = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
NARROW = {"embed_dim": 32, "depth": 2, "num_heads": 2}


def recipe_for(encoder, file=None, **settings):
    settings = {"encoder": str(encoder), "encoder_weights": file and str(file)} | settings
    return load_recipe("fast", {"preprocessing.size": 64, "features": "pooled"} | settings)


def start(*arguments, **settings):
    return Encoder.at_start(recipe_for(*arguments, **settings)).requires_grad_(False)


def timm_folder(folder, architecture, size=64, **arguments):
    """A network with a classifier, as timm publishes it."""
    torch.manual_seed(0)
    network = timm.create_model(architecture, img_size=size, num_classes=3, **arguments).eval()
    folder.mkdir(exist_ok=True)
    timm.models._hub.save_for_hf(network, folder, model_args=arguments, safe_serialization=True)
    network.head = torch.nn.Identity()
    return network.requires_grad_(False)


def test_a_deeper_networks_weights_are_refused_but_an_older_study_keeps_them(tmp_path):
    file = tmp_path / "deeper.safetensors"
    deeper = timm.create_model("test_resnet", layers=[1, 2, 1, 1]).state_dict()
    save_file(deeper, file)
    with pytest.raises(MilcoreError, match=r"no place in that network: layer2\.1\."):
        start("test_resnet", file)
    older = Encoder(recipe_for("test_resnet"), version=1)
    older.load(file)
    assert all(tensor.equal(deeper[name]) for name, tensor in older.network.state_dict().items())


@pytest.mark.parametrize(
    ("architecture", "changes", "fault"),
    [
        ("vit_small_patch14_reg4_dinov2", {}, "no place in that network: reg_token"),
        ("vit_small_patch14_dinov2", {"patch_size": 16}, "another shape for patch_embed"),
        ("vit_small_patch14_dinov2", {"depth": 1}, r"lacks blocks\.1\."),
    ],
)
def test_a_near_relatives_weights_are_refused(tmp_path, architecture, changes, fault):
    timm_folder(tmp_path / "wanted", "vit_small_patch14_dinov2", **NARROW)
    timm_folder(tmp_path / "other", architecture, **NARROW | changes)
    (tmp_path / "other" / "model.safetensors").replace(tmp_path / "wanted" / "model.safetensors")
    with pytest.raises(MilcoreError, match=fault):
        start(tmp_path / "wanted")


@pytest.mark.parametrize(
    ("architecture", "side"), [("eva02_tiny_patch14_336", 4), ("vit_small_patch16_dinov3", 4)]
)
def test_eva_and_dinov3_take_their_weights_at_another_size_and_are_read_as_transformers(
    tmp_path, architecture, side
):
    network = timm_folder(tmp_path, architecture, size=112, **NARROW)
    same = start(tmp_path, **{"preprocessing.size": 112})
    images = torch.rand(2, 3, 112, 112)
    torch.testing.assert_close(same(images), network(images))

    smaller = start(
        tmp_path, features="blocks", **{"preprocessing.size": 56 if "eva" in architecture else 64}
    )
    size = smaller.recipe.preprocessing.size
    *_, last = smaller.adapter.feature_maps(images[..., :size, :size], "blocks")
    tokens = smaller.network.forward_features(images[..., :size, :size])
    torch.testing.assert_close(last.class_token, tokens[:, 0])
    torch.testing.assert_close(last.patches.flatten(2).mT, tokens[:, -(side**2) :])

    # An older study read three stages' patches, with no class token; the cache must tell the two apart.
    config = smaller.config | {"model_args": NARROW | {"depth": 3}}
    older, newer = (Encoder(smaller.recipe, config, version) for version in (1, 2))
    assert (older.width, newer.width) == (3 * 3 * 32, 2 * 4 * 32)
    assert older.variant != newer.variant


@pytest.mark.parametrize(
    "wrap",
    [
        lambda own, other: own,
        lambda own, other: {"epoch": 3, "state_dict": {f"module.{n}": t for n, t in own.items()}},
        lambda own, other: {
            "model": own | {"decoder_embed.bias": torch.ones(2)},
            "args": argparse.Namespace(),
        },
        lambda own, other: {"student": other, "teacher": {f"backbone.{n}": t for n, t in own.items()}},
        lambda own, other: {f"visual.trunk.{n}": t for n, t in own.items()} | {"text.proj": torch.ones(2)},
    ],
    ids=["plain", "DataParallel", "MAE", "DINO", "OpenCLIP"],
)
def test_a_checkpoint_as_training_scripts_save_it_gives_the_same_features(tmp_path, wrap):
    other = load_file(write_encoder(tmp_path, "test_vit", seed=1))
    other = {name: tensor.clone() for name, tensor in other.items()}
    file = write_encoder(tmp_path, "test_vit")
    torch.save(wrap(load_file(file), other), tmp_path / "checkpoint.pth")
    encoder = start("test_vit", tmp_path / "checkpoint.pth")
    assert encoder(IMAGES).equal(start("test_vit", file)(IMAGES))
    assert encoder.recipe.encoder_weights.endswith("checkpoint.safetensors")
    assert weights.resolved(encoder.recipe) == encoder.recipe


def test_files_that_are_not_the_encoders_weights_say_why(tmp_path):
    own = load_file(write_encoder(tmp_path, "test_resnet"))
    torch.save({"model": own, "day": date(2024, 1, 1)}, tmp_path / "objects.pth")
    torch.save({"generator": own, "critic": own}, tmp_path / "two.pth")
    torch.save({f"{side}.{name}": own[name] for name in own for side in "ab"}, tmp_path / "twins.pth")
    (tmp_path / "cut.pth").write_bytes((tmp_path / "two.pth").read_bytes()[:9000])
    (tmp_path / "page.pth").write_text("<html>Sign in to download</html>")
    for file, message in [
        (write_encoder(tmp_path, "test_vit"), "does not hold weights"),
        ("objects.pth", "could run any code"),
        ("two.pth", r"several networks \(generator, critic\)"),
        ("twins.pth", r"several such networks \(a\., b\.\)"),
        ("cut.pth", "cut short"),
        ("page.pth", "not a readable"),
        ("gone.pth", "not exist"),
        (".", "must hold one file of weights"),
    ]:
        with pytest.raises(MilcoreError, match=message):
            start("test_resnet", tmp_path / file)
    with pytest.raises(MilcoreError, match="Unknown encoder 'resnet5O'"):
        start("resnet5O")
    # Loading, which is all that scoring does, converts nothing.
    with pytest.raises(MilcoreError, match="not a readable safetensors"):
        Encoder(recipe_for("test_resnet")).load(tmp_path / "two.pth")


def test_a_checkpoint_has_its_own_normalisation(tmp_path):
    file = write_encoder(tmp_path, "test_vit")
    encoder = start("test_vit", file, encoder_mean="0.25,0.25,0.25", encoder_std="1,2,4")
    assert [values.tolist() for values in encoder.pixel_statistics] == [[0.25] * 3, [1, 2, 4]]


@pytest.fixture
def download(monkeypatch, tmp_path):
    """Puts a function in the place of the hub, on a machine that has downloaded nothing."""
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments, revision: None)
    monkeypatch.setattr("truststore.inject_into_ssl", lambda: None)
    return lambda function: monkeypatch.setattr(huggingface_hub, "hf_hub_download", function)


@pytest.mark.parametrize("name", ["hf-hub:lab/scans", "lab/scans"])
def test_a_timm_repository_brings_its_architecture_and_normalisation(download, tmp_path, name):
    network = timm_folder(tmp_path / "scans", "test_vit", depth=3)
    config = json.loads((tmp_path / "scans" / "config.json").read_text())
    config["pretrained_cfg"]["mean"] = [0.25, 0.25, 0.25]
    config["model_args"]["checkpoint_path"] = "another.pth"
    (tmp_path / "scans" / "config.json").write_text(json.dumps(config))
    download(lambda repository, file, revision: tmp_path / repository.removeprefix("lab/") / file)
    encoder = start(name)
    torch.testing.assert_close(encoder(IMAGES), network(IMAGES))
    assert encoder.pixel_statistics[0].tolist() == [0.25] * 3


def test_every_encoder_on_offer_is_pinned():
    assert {weights.repository(choice.name) for choice in SHORT_LIST} == set(REVISIONS)


def test_the_pinned_revision_is_fetched_and_earlier_downloads_go_on_working(monkeypatch, tmp_path):
    name, cache = "facebook/dinov2-small", tmp_path / "models--facebook--dinov2-small"

    def store(repository, file, revision):
        (cache / "snapshots" / revision).mkdir(parents=True)
        (path := cache / "snapshots" / revision / file).write_text(revision)
        return path

    earlier = store(name, WEIGHTS_FILE, "0" * 40)
    (cache / "refs").mkdir()
    (cache / "refs" / "main").write_text("0" * 40)
    download = mock.Mock(side_effect=ConnectionError)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr("truststore.inject_into_ssl", lambda: None)
    assert is_downloaded(name) and weights.find_weights(name) == earlier

    download.side_effect = store
    assert weights.find_weights(name, sha256="another").read_text() == REVISIONS[name]
    download.reset_mock()
    assert weights.find_weights(name, sha256=weights.file_hash(earlier)) == earlier
    earlier.unlink()
    assert is_downloaded(name) and weights.find_weights(name).read_text() == REVISIONS[name]
    download.assert_not_called()


def refusal(kind, status):
    return kind("refused", response=SimpleNamespace(headers={}, request=None, status_code=status))


@pytest.mark.parametrize(
    ("error", "hint"),
    [
        (refusal(errors.GatedRepoError, 403), "is gated.*Ask for access.*HF_TOKEN"),
        (refusal(errors.RepositoryNotFoundError, 401), "Check the spelling"),
        (errors.EntryNotFoundError("none"), "has no config.json.*encoder_weights"),
        (errors.LocalEntryNotFoundError("offline"), "cannot be reached.*encoder_weights.*FOLDER"),
        (refusal(errors.HfHubHTTPError, 503), "error 503.*encoder_weights.*FOLDER"),
        (ssl.SSLError("CERTIFICATE_VERIFY_FAILED"), "SSL_CERT_FILE"),
        (OSError(28, "No space left on device"), "disk is full"),
    ],
)
def test_each_failed_download_has_its_own_hint(download, error, hint):
    def fail(*arguments, revision):
        raise error

    download(fail)
    with pytest.raises(MilcoreError, match=hint):
        start("lab/scans")


def test_a_failed_download_says_where_to_put_the_file_and_that_works(download, tmp_path):
    def offline(*arguments, revision):
        raise ConnectionError

    download(offline)
    place = supplied_weights("test_resnet")
    with pytest.raises(MilcoreError, match="could not be downloaded") as refused:
        start("test_resnet")
    assert str(place) in str(refused.value) and not is_downloaded("test_resnet")

    place.parent.mkdir(parents=True)
    write_encoder(tmp_path, "test_resnet").rename(place)
    assert start("test_resnet").weights_hash == weights.file_hash(place)
    assert is_downloaded("test_resnet")


@pytest.mark.parametrize(
    ("weight", "message"), [(torch.eye(3).to_sparse(), "sparse"), (torch.full((3, 3), torch.nan), "NaN")]
)
def test_weights_that_are_sparse_or_not_numbers_are_refused_by_name(tmp_path, weight, message):
    torch.save({"stem.weight": weight}, tmp_path / "odd.pth")
    with pytest.raises(MilcoreError, match=rf"odd\.\w+ holds .*{message}"):
        weights.read_weights(converted(tmp_path / "odd.pth"))
