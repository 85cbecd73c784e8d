"""The network, and greedy decoding with a key-value cache."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import opsmith
from opsmith import Tensor

from .checkpoint import Config, Weights


class Linear:
    def __init__(self, weights: Weights, name: str, inputs: int, outputs: int) -> None:
        # The file has a column for each output, and `linear` takes a row.
        self.weight = weights.read(f"{name}.weight", inputs, outputs, transpose=True)
        self.bias = weights.read(f"{name}.bias", outputs)

    def __call__(self, x: Tensor, activation: str = "none") -> Tensor:
        return opsmith.linear_bias_act(x, self.weight, self.bias, activation)

    def add_to(self, stream: Tensor, x: Tensor) -> Tensor:
        if opsmith.autocast_dtype() is not None:
            return stream + self(x)  # this sum promotes, where a fused one would round the stream
        return opsmith.linear_bias_act(x, self.weight, self.bias, residual=stream)


class LayerNorm:
    def __init__(self, weights: Weights, name: str, config: Config) -> None:
        self.weight = weights.read(f"{name}.weight", config.width)
        self.bias = weights.read(f"{name}.bias", config.width)
        self.epsilon = config.epsilon

    def __call__(self, x: Tensor) -> Tensor:
        return opsmith.layer_norm(x, self.weight.shape, self.weight, self.bias, self.epsilon)


class Attention:
    def __init__(self, weights: Weights, name: str, config: Config) -> None:
        self.split = Linear(weights, f"{name}.c_attn", config.width, 3 * config.width)
        self.heads = config.heads

    def __call__(self, x: Tensor, memory: Tensor) -> Tensor:
        """`memory` is [2, heads, positions, head width], and ends with room for x's positions."""
        count, width = x.shape
        parts = self.split(x).view(count, 3, self.heads, -1).permute(1, 2, 0, 3)
        memory[:, :, -count:] = parts[1:]
        queries, keys, values = parts[0], memory[0], memory[1]
        # A single token is the latest, so it sees every position.
        mixed = opsmith.scaled_dot_product_attention(queries, keys, values, is_causal=count > 1)
        return mixed.transpose(0, 1).reshape(count, width)


class Block:
    def __init__(self, weights: Weights, name: str, config: Config) -> None:
        self.attention_norm = LayerNorm(weights, f"{name}.ln_1", config)
        self.attention = Attention(weights, f"{name}.attn", config)
        self.join = Linear(weights, f"{name}.attn.c_proj", config.width, config.width)
        self.mlp_norm = LayerNorm(weights, f"{name}.ln_2", config)
        self.up = Linear(weights, f"{name}.mlp.c_fc", config.width, config.inner_width)
        self.down = Linear(weights, f"{name}.mlp.c_proj", config.inner_width, config.width)

    def __call__(self, x: Tensor, memory: Tensor) -> Tensor:
        x = self.join.add_to(x, self.attention(self.attention_norm(x), memory))
        return self.down.add_to(x, self.up(self.mlp_norm(x), "gelu_tanh"))


class Cache:
    """The keys and values of the first `length` positions. Make it where autocast is as in use."""

    def __init__(self, config: Config, capacity: int) -> None:
        sizes = [config.layers, 2, config.heads, capacity, config.width // config.heads]
        self.entries = opsmith.empty(sizes, dtype=opsmith.autocast_dtype() or opsmith.float32)
        self.capacity = capacity
        self.length = 0


class GPT2:
    def __init__(self, folder: Path) -> None:
        self.config = config = Config.read(folder / "config.json")
        weights = Weights(folder / "model.safetensors")
        # The largest comes first, while there is room for its passing second copy.
        self.token_embedding = weights.read("wte.weight", config.vocabulary, config.width)
        self.position_embedding = weights.read("wpe.weight", config.positions, config.width)
        self.blocks = [Block(weights, f"h.{index}", config) for index in range(config.layers)]
        self.final_norm = LayerNorm(weights, "ln_f", config)

    def __call__(self, tokens: Sequence[int], cache: Cache) -> Tensor:
        """The logits of the next token. Give it a whole prompt, and then one token at a time."""
        start, end = cache.length, cache.length + len(tokens)
        if start > 0 and len(tokens) != 1:
            raise ValueError(f"expected one token after the prompt, but got {len(tokens)}")
        if end > cache.capacity:
            raise ValueError(f"the cache has {cache.capacity} positions, but {end} are needed")

        x = opsmith.embedding(self.token_embedding, opsmith.tensor(tokens))
        x = x + self.position_embedding[start:end]
        for block, memory in zip(self.blocks, cache.entries[:, :, :, :end], strict=True):
            x = block(x, memory)
        cache.length = end
        return opsmith.linear(self.final_norm(x[-1]), self.token_embedding)

    def generate(self, prompt: Sequence[int], count: int) -> Iterator[int]:
        """The likeliest next token, `count` times or until the model ends its text."""
        self._check_request(prompt, count)
        return self._generate(prompt, count)

    def _generate(self, tokens: Sequence[int], count: int) -> Iterator[int]:
        cache = Cache(self.config, len(tokens) + count)
        for _ in range(count):
            token = int(opsmith.argmax(self(tokens, cache)))
            if token == self.config.end_token:
                return
            yield token
            tokens = [token]

    def _check_request(self, prompt: Sequence[int], count: int) -> None:
        if not prompt:
            raise ValueError("the prompt is empty")
        if len(prompt) + count > self.config.positions:
            raise ValueError(
                f"the prompt's {len(prompt)} tokens and {count} new ones do not fit the model's "
                f"{self.config.positions} positions"
            )
        if max(prompt) >= self.config.vocabulary:
            raise ValueError(
                f"the prompt has token {max(prompt)}, but the model knows only "
                f"{self.config.vocabulary}"
            )
