"""The real models against PyTorch. It downloads them, so it runs only when named to pytest.

The photographs are those that come with scikit-image, which must be installed.
"""

from importlib.util import find_spec
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from examples.gpt2 import __main__ as gpt2
from examples.hub import find_model
from examples.resnet import __main__ as resnet

from . import reference
from .support import parse_classes, run_example

PROMPTS = [
    "The meaning of life is",
    "In a shocking finding, scientists discovered a herd of unicorns living in a remote valley.",
    "def fibonacci(n):",
    "Tokyo (東京) is",
]

# With a word of the likeliest class's name, where ImageNet has a class for the subject.
PHOTOGRAPHS = {
    "astronaut.png": "",
    "camera.png": "tripod",
    "chelsea.png": "cat",
    "coffee.png": "espresso",
    "hubble_deep_field.jpg": "",
    "motorcycle_left.png": "",
    "rocket.jpg": "",
}


@pytest.mark.parametrize("prompt", PROMPTS)
def test_gpt2s_greedy_text_equals_pytorchs(prompt):
    folder = find_model(gpt2.DEFAULT_MODEL, gpt2.FILES)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    tokens = tokenizer.encode(prompt).ids
    expected = tokenizer.decode(tokens + reference.GPT2(folder).greedy(tokens, 40))
    assert run_example("gpt2", prompt, "--tokens=40").stdout == expected + "\n"


@pytest.fixture
def paths():
    package = find_spec("skimage")
    assert package is not None, "install scikit-image, for its photographs"
    return [Path(package.origin).parent / "data" / name for name in PHOTOGRAPHS]


def test_resnets_top_five_equal_pytorchs(paths, tmp_path):
    printed = parse_classes(run_example("resnet", "--build", tmp_path, *paths).stdout)
    peer = reference.ResNet(find_model(resnet.DEFAULT_MODEL, resnet.FILES))
    for path in paths:
        probabilities, indices, names = zip(*printed[str(path)], strict=True)
        expected = peer.probabilities(path).topk(5)
        assert list(indices) == expected.indices.tolist(), path
        assert probabilities == pytest.approx(expected.values.tolist(), abs=1e-5), path
        assert PHOTOGRAPHS[path.name] in names[0]


def test_resnet_in_8_bits_still_names_the_subjects(paths, tmp_path):
    printed = parse_classes(run_example("resnet", "--int8", "--build", tmp_path, *paths).stdout)
    peer = reference.ResNet(find_model(resnet.DEFAULT_MODEL, resnet.FILES))
    for path in paths:
        _, index, name = printed[str(path)][0]
        assert index in peer.probabilities(path).topk(5).indices, path
        assert PHOTOGRAPHS[path.name] in name
