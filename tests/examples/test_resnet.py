"""examples/resnet, with small seeded models."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from bench.models import seeded
from tests.cli.running import ROOT, run

from . import reference
from .support import (
    drop_tensor,
    edit_config,
    edit_tensor,
    edit_weights,
    offline_hub,
    parse_classes,
    put_in_hub_cache,
    run_example,
    truncate,
)

# Each file's width, height and mode. Some are shrunk and others enlarged.
IMAGES = {
    "wide.jpg": (301, 200, "RGB"),
    "grey.jpg": (90, 131, "L"),
    "tall.png": (33, 58, "RGB"),
    "exact.png": (82, 82, "RGB"),
    "clear.png": (120, 97, "RGBA"),
    "palette.png": (100, 104, "P"),
    "pixel.png": (1, 1, "RGB"),
    "strip.png": (300, 2, "L"),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet")
    run("meson", "setup", folder, ROOT / "examples/resnet", "-Doptimization=0", "-Dwerror=true")
    run("ninja", "-C", folder)
    return folder


@pytest.fixture(scope="module")
def classify(build):
    return lambda *arguments, status=0: run(build / "classify", *arguments, status=status)


@pytest.fixture
def folder(tmp_path):
    """A model, with the images beside it."""
    folder = seeded.write_resnet(tmp_path / "model")
    random = np.random.default_rng(0)
    for name, (width, height, mode) in IMAGES.items():
        # Patches with hard edges, on which a wrong filter or a shift of one pixel shows.
        patches = Image.fromarray(random.integers(0, 256, (9, 11, 4), np.uint8))
        image = patches.resize((width, height), Image.Resampling.NEAREST)
        (image if mode == "RGBA" else image.convert("RGB").convert(mode)).save(folder / name)
    return folder


def check_top_five(output, folder, images):
    printed = parse_classes(output)
    assert list(printed) == [str(image) for image in images]
    for image, classes in printed.items():
        expected = reference.ResNet(folder).probabilities(image).topk(5)
        probabilities, indices, _ = zip(*classes, strict=True)
        assert list(indices) == expected.indices.tolist(), image
        assert probabilities == pytest.approx(expected.values.tolist(), abs=2e-6), image


@pytest.mark.parametrize("architecture", seeded.RESNET_DEPTHS)
def test_the_top_five_equal_pytorchs(classify, folder, architecture):
    seeded.write_resnet(folder, architecture)
    images = [folder / name for name in IMAGES]
    check_top_five(classify(folder, *images).stdout, folder, images)


def test_preprocessing_follows_the_config(classify, folder):
    settings = {"interpolation": "bilinear", "crop_pct": 1, "input_size": [3, 45, 45]}
    edit_config(folder, "pretrained_cfg", **settings, mean=[0.5, 0.1, 0.7], std=[0.5, 0.3, 0.2])
    images = [folder / name for name in IMAGES]
    check_top_five(classify("--threads=1", folder, *images).stdout, folder, images)


def test_autocast_is_within_the_rounding_of_pytorchs(classify, folder):
    images = [folder / name for name in IMAGES]
    output = classify("--autocast", folder, *images).stdout
    assert output != classify(folder, *images).stdout
    peer = reference.ResNet(folder)
    our_errors, their_errors = [], []
    for image, classes in parse_classes(output).items():
        probabilities, indices, _ = map(list, zip(*classes, strict=True))
        exact = peer.probabilities(image)[indices]
        with torch.autocast("cpu", torch.bfloat16):
            their_errors.append(peer.probabilities(image)[indices] / exact - 1)
        our_errors.append(torch.tensor(probabilities) / exact - 1)
    assert torch.cat(our_errors).norm() < 2 * torch.cat(their_errors).norm()


def relative_errors(output, folder):
    """Of each printed probability, beside PyTorch's in float32."""
    peer, errors = reference.ResNet(folder), []
    for image, classes in parse_classes(output).items():
        probabilities, indices, _ = map(list, zip(*classes, strict=True))
        errors.append(torch.tensor(probabilities) / peer.probabilities(image)[indices] - 1)
    return torch.cat(errors)


@pytest.mark.parametrize("architecture", seeded.RESNET_DEPTHS)
def test_8_bits_are_within_the_rounding_of_a_simulation(classify, folder, architecture):
    seeded.write_resnet(folder, architecture)
    images = [folder / name for name in IMAGES]
    output = classify("--int8", folder, *images).stdout
    exact = torch.stack([reference.ResNet(folder).probabilities(image) for image in images])
    rounded = reference.RoundedResNet(folder).batch_probabilities(images)
    simulated = (rounded / exact - 1).gather(1, exact.topk(5).indices)
    assert simulated.norm() / 2 < relative_errors(output, folder).norm() < 2 * simulated.norm()


def test_8_bits_are_calibrated_on_the_named_images_or_else_on_all(classify, folder):
    wide, tall = folder / "wide.jpg", folder / "tall.png"
    on_both = parse_classes(classify("--int8", folder, wide, tall).stdout)[str(wide)]
    named = classify("--int8", "--calibrate", wide, "--calibrate", tall, folder, wide).stdout
    assert parse_classes(named) == {str(wide): on_both}
    assert named != classify("--int8", "--calibrate", folder / "pixel.png", folder, wide).stdout


def test_8_bits_keep_the_bias_of_a_filter_that_its_norm_has_silenced(classify, folder):
    edit_tensor(folder, "layer4.1.bn2.weight", lambda gain: gain * torch.tensor([0, 1e-9] * 25))
    edit_tensor(folder, "layer4.1.bn2.bias", lambda bias: bias * 10)
    output = classify("--int8", folder, folder / "wide.jpg").stdout
    assert relative_errors(output, folder).abs().max() < 0.05


def test_only_a_run_in_8_bits_records_the_8_bit_ops(classify, folder):
    record = folder / "ops.yaml"
    classify("--record", record, folder, folder / "wide.jpg")
    assert "quantize" not in record.read_text()
    classify("--int8", "--record", record, folder, folder / "wide.jpg")
    assert "quantized_conv2d" in record.read_text()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_weights_may_be_stored_in_16_bits(classify, folder, dtype):
    edit_weights(folder, lambda tensors: {name: each.to(dtype) for name, each in tensors.items()})
    output = classify(folder, folder / "wide.jpg").stdout
    edit_weights(folder, lambda tensors: {name: each.float() for name, each in tensors.items()})
    assert output == classify(folder, folder / "wide.jpg").stdout


def write_labels(path, count):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"id2label": {index: f"kind {index}" for index in range(count)}}))
    return path


def check_names(output, pattern):
    (classes,) = parse_classes(output).values()
    assert [name for _, _, name in classes] == [pattern.format(index) for _, index, _ in classes]


def test_names_come_from_the_labels_or_else_from_the_config(classify, folder):
    arguments = (folder, folder / "wide.jpg")
    check_names(classify(*arguments).stdout, "")
    edit_config(folder, label_names=[f"own {index}" for index in range(seeded.RESNET_CLASSES)])
    check_names(classify(*arguments).stdout, "own {}")
    labels = write_labels(folder / "labels.json", seeded.RESNET_CLASSES)
    check_names(classify("--labels", labels, *arguments).stdout, "kind {}")


def set_classes(folder, count):
    edit_config(folder, num_classes=count)
    random = torch.manual_seed(0)
    for name in ("fc.weight", "fc.bias"):
        edit_tensor(folder, name, lambda old: torch.randn(count, *old.shape[1:], generator=random))


def test_a_model_may_have_fewer_than_five_classes(classify, folder):
    set_classes(folder, 2)
    (classes,) = parse_classes(classify(folder, folder / "wide.jpg").stdout).values()
    assert sorted(index for _, index, _ in classes) == [0, 1]


def test_the_launcher_finds_a_model_by_name_and_imagenets_names_if_it_can(build, folder, tmp_path):
    set_classes(folder, 1000)
    hub = put_in_hub_cache(tmp_path / "hub", "someone/small", folder)
    arguments = (folder / "wide.jpg", "--model=someone/small", "--build", build)
    nameless = run_example("resnet", *arguments, **hub)
    check_names(nameless.stdout, "")
    assert "The classes have no names" in nameless.stderr

    labels = write_labels(tmp_path / "names/config.json", 1000)
    put_in_hub_cache(tmp_path / "hub", "microsoft/resnet-50", labels.parent)
    check_names(run_example("resnet", *arguments, **hub).stdout, "kind {}")


def test_the_launcher_passes_on_options_and_errors(build, classify, folder, tmp_path):
    arguments = (folder / "wide.jpg", "--build", build, "--model", folder)
    output = run_example("resnet", *arguments, "--autocast").stdout
    assert output == classify("--autocast", folder, folder / "wide.jpg").stdout
    in_8_bits = ("--int8", "--calibrate", folder / "tall.png")
    output = run_example("resnet", *arguments, *in_8_bits).stdout
    assert output == classify(*in_8_bits, folder, folder / "wide.jpg").stdout
    assert "--threads must be" in run_example("resnet", *arguments, "--threads=x", status=2).stderr
    hub = offline_hub(tmp_path / "hub")
    unknown = run_example("resnet", *arguments, "--model=no/such", status=1, **hub)
    assert "no/such is not a folder, and Hugging Face gave no such model" in unknown.stderr
    truncate(folder / "config.json", -1)
    assert "config.json: " in run_example("resnet", *arguments, status=1).stderr


def edit_preprocessing(**changes):
    return lambda folder: edit_config(folder, "pretrained_cfg", **changes)


def replace_bytes(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def replace_by_folder(path):
    path.unlink()
    path.mkdir()


WEIGHTS = "model.safetensors"
SPOILED_FILES = {
    "config.json: No such file": lambda f: (f / "config.json").unlink(),
    "parse error": lambda f: truncate(f / "config.json", -1),
    "resnet50, but is vit": lambda f: edit_config(f, architecture="vit"),
    "has no tensor layer1.2.conv1.weight": lambda f: edit_config(f, architecture="resnet34"),
    "config.json: num_classes: ": lambda f: edit_config(f, num_classes="ten"),
    "num_classes must be positive, but is -1": lambda f: edit_config(f, num_classes=-1),
    "its sizes must be [9, 50], but are [23, 50]": lambda f: edit_config(f, num_classes=9),
    "must name the model's 23 classes, but names 1": lambda f: edit_config(f, label_names=["a"]),
    "input_size must be [3, N, N]": edit_preprocessing(input_size=[1, 72, 72]),
    "crop_pct must be from": edit_preprocessing(crop_pct=0),
    "crop_mode must be center, but is squash": edit_preprocessing(crop_mode="squash"),
    "bicubic, bilinear, but is nearest": edit_preprocessing(interpolation="nearest"),
    "std must be positive": edit_preprocessing(std=[1, 0, 1]),
    "model.safetensors: No such file": lambda f: (f / WEIGHTS).unlink(),
    "model.safetensors: it is truncated, or": lambda f: truncate(f / WEIGHTS, 100),
    "not a safetensors file": lambda f: truncate(f / WEIGHTS, 0),
    "it is truncated: it ends before": lambda f: truncate(f / WEIGHTS, -1),
    "needs 48 bytes, but": lambda f: replace_bytes(f / WEIGHTS, b"[0,48]", b"[4,48]"),
    "has no tensor bn1.running_var": lambda f: drop_tensor(f, "bn1.running_var"),
    "BF16, F16, F32, but is I32": lambda f: edit_tensor(f, "fc.bias", torch.Tensor.int),
    "conv1.weight: its sizes must be [*, 3, 7, 7], but are [12, 1, 7, 7]": lambda f: edit_tensor(
        f, "conv1.weight", lambda weight: weight[:, :1]
    ),
    "wide.jpg: No such file": lambda f: (f / "wide.jpg").unlink(),
    "wide.jpg: Is a directory": lambda f: replace_by_folder(f / "wide.jpg"),
    "wide.jpg: it is neither a JPEG nor a PNG": lambda f: truncate(f / "wide.jpg", 0),
    "wide.jpg: cannot decode the JPEG": lambda f: truncate(f / "wide.jpg", 2),
    "JPEG: Premature end": lambda f: truncate(f / "wide.jpg", -500),
    "tall.png: cannot decode the PNG": lambda f: truncate(f / "tall.png", -100),
    "cannot decode the PNG": lambda f: truncate(f / "tall.png", 10),
}


@pytest.mark.parametrize("message", SPOILED_FILES)
def test_a_spoiled_file_is_refused(classify, folder, message):
    SPOILED_FILES[message](folder)
    assert message in classify(folder, folder / "wide.jpg", folder / "tall.png", status=1).stderr


def test_labels_for_another_model_are_refused(classify, folder):
    labels = write_labels(folder / "labels.json", 10)
    result = classify("--labels", labels, folder, folder / "wide.jpg", status=1)
    assert "id2label must name the model's 23 classes, but names 10" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["a"],
        ["--what", "a", "b"],
        ["--threads=0", "a", "b"],
        ["--int8", "--autocast", "a", "b"],
        ["--calibrate=c", "a", "b"],
    ],
)
def test_wrong_use_shows_the_usage(classify, arguments):
    assert "usage: classify" in classify(*arguments, status=2).stderr
