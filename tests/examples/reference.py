"""The models as their papers give them: no cache, no folding, and Pillow to prepare an image."""

import json

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file


class Checkpoint:
    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = load_file(folder / "model.safetensors")

    def parts(self, name, parts=("weight", "bias")):
        return [self.weights[f"{name}.{part}"] for part in parts]


class GPT2(Checkpoint):
    def logits(self, tokens):
        """After each of the tokens."""
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][: len(tokens)]
        for block in (f"h.{index}" for index in range(self.config["n_layer"])):
            x = x + self.attend(self.norm(x, f"{block}.ln_1"), f"{block}.attn")
            inner = self.linear(self.norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
            x = x + self.linear(F.gelu(inner, approximate="tanh"), f"{block}.mlp.c_proj")
        return F.linear(self.norm(x, "ln_f"), self.weights["wte.weight"])

    def greedy(self, prompt, count):
        tokens = list(prompt)
        for _ in range(count):
            token = self.logits(tokens)[-1].argmax().item()
            if token == self.config["eos_token_id"]:
                break
            tokens.append(token)
        return tokens[len(prompt) :]

    def attend(self, x, name):
        parts = self.linear(x, f"{name}.c_attn").chunk(3, -1)
        heads = [part.unflatten(1, (self.config["n_head"], -1)).transpose(0, 1) for part in parts]
        mixed = F.scaled_dot_product_attention(*heads, is_causal=True)
        return self.linear(mixed.transpose(0, 1).flatten(1), f"{name}.c_proj")

    def linear(self, x, name):
        weight, bias = self.parts(name)
        return F.linear(x, weight.T, bias)

    def norm(self, x, name):
        return F.layer_norm(x, x.shape[1:], *self.parts(name), self.config["layer_norm_epsilon"])


class ResNet(Checkpoint):
    def probabilities(self, path):
        return self.batch_probabilities([path])[0]

    def batch_probabilities(self, paths):
        images = torch.cat([self.preprocess(path) for path in paths])
        x = F.max_pool2d(F.relu(self.conv(images, "conv1", "bn1", 2)), 3, 2, 1)
        for stage, index in np.ndindex(4, 36):
            if f"{(name := f'layer{stage + 1}.{index}')}.conv1.weight" in self.weights:
                x = self.block(x, name, stride=2 if stage > 0 and index == 0 else 1)
        return F.linear(x.mean((2, 3)), *self.parts("fc")).float().softmax(1)

    def block(self, x, name, stride):
        is_bottleneck = f"{name}.conv3.weight" in self.weights
        strides = (1, stride, 1) if is_bottleneck else (stride, 1)
        y = self.conv(x, f"{name}.conv1", f"{name}.bn1", strides[0])
        for number, each in enumerate(strides[1:], start=2):
            y = self.conv(F.relu(y), f"{name}.conv{number}", f"{name}.bn{number}", each)
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return F.relu(x + y)

    def conv(self, x, name, norm, stride):
        weight = self.weights[f"{name}.weight"]
        y = F.conv2d(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        return F.batch_norm(y, *self.parts(norm, ("running_mean", "running_var", "weight", "bias")))

    def preprocess(self, path):
        settings = self.config["pretrained_cfg"]
        size = settings["input_size"][-1]
        with Image.open(path) as file:
            image = file.convert("RGB")
        shorter = int(size / settings["crop_pct"])
        sides = [int(shorter * side / min(image.size)) for side in image.size]
        image = image.resize(sides, Image.Resampling[settings["interpolation"].upper()])
        left, top = (round((side - size) / 2) for side in sides)
        pixels = torch.tensor(np.array(image.crop((left, top, left + size, top + size)))) / 255
        pixels = (pixels - torch.tensor(settings["mean"])) / torch.tensor(settings["std"])
        return pixels.permute(2, 0, 1)[None].contiguous()


class RoundedResNet(ResNet):
    """In float32, but each filter, and all that a convolution takes and gives, has 256 levels."""

    def __init__(self, folder):
        super().__init__(folder)
        for name, weight in self.weights.items():
            if weight.ndim == 4:
                step = weight.abs().amax((1, 2, 3), keepdim=True) / 127
                self.weights[name] = (weight / step).round() * step

    def conv(self, x, *settings):
        return self.rounded(super().conv(self.rounded(x), *settings))

    def rounded(self, x):
        step = (x.max().clamp(min=0) - x.min().clamp(max=0)) / 255
        return (x / step).round() * step
