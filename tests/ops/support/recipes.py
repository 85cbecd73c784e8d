"""Arguments for the ops whose test cases cannot be derived from their signatures.

A key is the name of an op, or of one overload, and each dict gives one case. An overload takes
those of the arguments that it has. Any other keeps its default, or is derived as in cases.py.
"""

import math

import torch

from .operands import (
    Biases,
    Bytes,
    Distinct,
    Given,
    Indices,
    Mask,
    Probabilities,
    Scales,
    Signs,
    UnrepeatedIndices,
    Values,
    Weights,
)

V = Values


def _convolutions(rank, transposed=False, input_name="input"):
    """A plain convolution, and a grouped one that uses every argument."""
    image, window = " ".join("765"[:rank]), " ".join("323"[:rank])
    plain = {
        input_name: V(f"a 3 {image}"),
        "weight": V(f"3 2 {window}" if transposed else f"2 3 {window}"),
        "bias": None,
        "stride": [1] * rank,
        "padding": [0] * rank,
        "dilation": [1] * rank,
        "transposed": transposed,
        "output_padding": [0] * rank,
        "groups": 1,
    }
    spaced = plain | {
        "stride": [2, 3, 2][:rank],
        "padding": [1, 2, 1][:rank],
        "dilation": [2, 1, 2][:rank],
        "output_padding": [int(transposed)] * rank,
        "bias": V("2"),
    }
    grouped = spaced | {
        input_name: V(f"a 4 {image}"),
        "weight": V(f"4 3 {window}" if transposed else f"6 2 {window}"),
        "bias": V("6"),
        "groups": 2,
    }
    return [plain, spaced, grouped]


def _pools(rank, **last):
    plain = {"self": V("a b " + " ".join("985"[:rank])), "kernel_size": [3, 2, 2][:rank]}
    overhanging = {"stride": [2, 3, 2][:rank], "padding": [1] * rank, "ceil_mode": True}
    return [plain, plain | overhanging, plain | overhanging | last]


def _recurrent(gates, layers=1, directions=1, has_biases=True, width=5, **options):
    """Layers of 5 units, which an LSTM projects to a smaller `width`."""
    terms, params = 5 * gates, []
    for index in range(layers * directions):
        inputs = "c" if index < directions else directions * width
        params += [Weights(f"{terms} {inputs}"), Weights(f"{terms} {width}")]
        params += [V(f"{terms}")] * 2 * has_biases + [Weights(f"{width} 5")] * (width < 5)
    hidden, memory = (V(f"{layers * directions} 2 {size}") for size in (width, 5))
    return {
        "input": V("2 a c" if options.get("batch_first") else "a 2 c"),
        "data": V("6 c"),
        "batch_sizes": Given("3", (2, 2, 2)),  # alike, so that they can be broadcast
        "hx": [hidden, memory] if gates == 4 else hidden,
        "params": params,
        "has_biases": has_biases,
        "num_layers": layers,
        "bidirectional": directions == 2,
        **options,
    }


def _recurrent_layers(gates):
    return [
        _recurrent(gates),
        _recurrent(gates, layers=2, directions=2, has_biases=False, batch_first=True),
        _recurrent(gates, layers=2, dropout=1.0, train=True),
    ]


def _transcriptions(lengths):
    """Padded targets, targets end to end, and one that is too long for its frames."""
    padded = {
        "log_probs": V("7 3 5"),
        "targets": Given("3 3", (1, 2, 2, 4, 1, 4, 3, 3, 3)),
        "input_lengths": lengths(7, 5, 6),
        "target_lengths": lengths(3, 2, 0),
    }
    joined = padded | {
        "targets": Given("6", (0, 0, 1, 4, 3, 0)),
        "target_lengths": lengths(2, 2, 2),
        "blank": 2,
    }
    cut_short = padded | {"input_lengths": lengths(3, 5, 6), "zero_infinity": True}
    return [*_reduced(padded), joined, cut_short]


def _upsamplings(name, rank):
    """To sizes, and by factors that differ from the ratios of the sizes."""
    image = V("a b " + " ".join("437"[-rank:]))
    scales = ["scales"] if rank == 1 else [f"scales_{axis}" for axis in "dhw"[-rank:]]
    sizes, factors = [3, 5, 17][-rank:], [0.8, 1.7, 2.5][-rank:]
    by_sizes = {"self": image, "input": image, "output_size": sizes, "scale_factors": None}
    by_factors = by_sizes | dict(zip(scales, factors, strict=True))
    shrunk = by_sizes | {"output_size": [1, 3, 4][-rank:], "align_corners": True}
    return {
        name: [by_sizes, by_factors, shrunk],
        f"{name}.vec": [shrunk, by_sizes | {"output_size": None, "scale_factors": factors}],
    }


def _quantized_product(image, weight, *, per_channel):
    """With the dtype under test throughout, or with int8 weights and a scale for each filter."""
    each, other = (weight.split()[0], torch.int8) if per_channel else ("", None)
    return {
        "input": Bytes(image),
        "input_scale": Scales(),
        "input_zero_point": Bytes(),
        "weight": Bytes(weight, other),
        "weight_scale": Scales(each),
        "weight_zero_point": Bytes(each, other),
        "output_scale": Scales(unit=0.75),
        "output_zero_point": Bytes("", other),
        "bias": Biases(each) if per_channel else None,
    }


def _with_addend(addend, **factors):
    return [
        {"self": V(addend), **factors},
        {"self": V(addend[-1]), **factors, "beta": 2, "alpha": 3},
    ]


def _reduced(*rows):
    return [row | {"reduction": reduction} for row in rows for reduction in (0, 1, 2)]


_ANY_CONVOLUTION = _convolutions(2) + _convolutions(1, transposed=True)
_ORDERS = (0, 1, 2, 3, 0.5, math.inf, -math.inf)
_MATRIX, _SQUEEZABLE, _DISTINCT = V("a b"), V("a 1 b 1"), Distinct("a 7 b")
_AFFINE = {"weight": V("6"), "bias": V("6")}
_RUNNING = {"running_mean": V("6"), "running_var": Probabilities("6"), "momentum": 0.1, "eps": 1e-3}
_ATTENDED = {"query": V("a 4 b 8"), "key": V("a 4 c 8"), "value": V("a 4 c d")}
_CLASSIFIED = {"self": V("a 5"), "target": Indices("a", below="5")}
_PIXELS = {"self": V("a 5 b c"), "target": Indices("a b c", below="5")}
_WEIGHTED = {"weight": Probabilities("5"), "ignore_index": 2}
_LABELLED = {"self": _MATRIX, "target": Probabilities("a b")}
_SCATTERED = {"self": V("a 5 b"), "index": Indices("a 7 b", below="5"), "src": V("a 7 b")}
_SCATTERED_ONCE = _SCATTERED | {"index": UnrepeatedIndices("a 3 b", below="5"), "src": V("a 3 b")}
# PyTorch shares the gradient of an extreme with an equal element of a `self` that is left out.
_UNTIED = {"self": Probabilities("a 5 b"), "src": _DISTINCT}
_PATCHES = {"kernel_size": [3, 2], "dilation": [1, 2], "padding": [1, 2], "stride": [2, 1]}
_IMAGES = {"input": V("a b 5 4"), "grid": V("a c d 2")}
_VOLUMES = {"input": V("a b 3 5 4"), "grid": V("a c 2 d 3")}

RECIPES = {
    # Create
    "arange": [{"end": 7}, {"start": 9, "end": 2.5, "step": -0.5, "dtype": torch.float64}],
    "arange.start": [{"start": -2, "end": 7}, {"start": 0.5, "end": 4, "dtype": torch.float16}],
    "randint": [{"low": -3, "high": 9}],
    # View and copy
    "to.device": [{"dtype": torch.float16}, {"dtype": torch.int32, "copy": True}],
    "view": [{"self": V("a 6"), "size": [-1, 2, 3]}],
    "reshape": [{"self": V("a 6"), "shape": [3, -1, 2]}],
    "slice": [{}, {"dim": 1, "start": 1, "end": -1, "step": 2}],
    "squeeze": [{"self": _SQUEEZABLE}],
    "flatten": [{}, {"start_dim": 1, "end_dim": 2}],
    "permute": [{"dims": [2, 0, 1]}],
    "expand": [{"self": V("a 1"), "size": [2, -1, 3]}],
    "split.sizes": [{"self": V("5 a"), "split_size": [2, 0, 3]}],
    "contiguous": [{}, {"self": V("a b c d"), "memory_format": torch.channels_last}],
    "fill_.Tensor": [{"value": V("")}],
    "flip": [{"dims": [0, -1]}],
    "repeat": [{"self": _MATRIX, "repeats": [2, 1, 3]}],
    "repeat_interleave.Tensor": [{"repeats": Indices("a", below="4")}],
    "repeat_interleave.self_Tensor": [{"repeats": Indices("b", below="4"), "dim": 1}],
    "repeat_interleave.self_int": [{"repeats": 2}, {"repeats": 3, "dim": 1}],
    # Pointwise
    "div": [{"rounding_mode": mode} for mode in (None, "floor", "trunc")],
    "pow.Tensor_Scalar": [{"exponent": power} for power in (2, 3, 4, 0.5, -0.5, -1.0, 1.5)],
    "lerp.Scalar": [{"weight": 0.25}, {"weight": 0.75}],
    "clamp": [{"min": 1}, {"max": 2}, {"min": 1, "max": 2}],
    "clamp.Tensor": [{"min": V("c")}, {"max": V("c")}, {"min": V("b 1"), "max": V("c")}],
    "masked_fill.Tensor": [{"value": V("")}],
    "gelu": [{}, {"approximate": "tanh"}],
    "hardtanh": [{}, {"min_val": 1, "max_val": 2}],
    "rrelu": [{}, {"lower": 0.2, "upper": 0.6}, {"training": True}],
    "threshold": [{"threshold": 1, "value": 3}],
    "glu": [{"self": V("a b 6")}, {"self": V("a 4 b"), "dim": 1}],
    "prelu": [{"weight": V("b")}, {"weight": V("1")}],
    "dropout": [{"p": 0.3, "train": True}, {"p": 0.3, "train": False}],
    # Reduce and order
    "topk": [{"self": _DISTINCT, "k": 3, "dim": 1, "largest": top} for top in (True, False)],
    "sort": [{"self": _DISTINCT}, {"stable": True, "dim": 1, "descending": True}],
    # Index
    "embedding": [{"weight": V("5 a"), "indices": Indices("b c", below="5")}],
    "index_select": [{"self": V("a 5 b"), "index": Indices("c", below="5")}],
    "gather": [{"self": V("a 5 b"), "index": Indices("a c b", below="5")}],
    # Scatter
    "scatter": [_SCATTERED | {"reduce": reduce} for reduce in ("add", "multiply")],
    "scatter.src": [_SCATTERED_ONCE],
    "scatter_add": [_SCATTERED],
    "scatter_reduce": [
        *(_SCATTERED | {"reduce": r} for r in ("sum", "prod", "mean", "amax", "amin")),
        *(_SCATTERED | {"reduce": r, "include_self": False} for r in ("sum", "prod", "mean")),
        *(_SCATTERED | _UNTIED | {"reduce": r, "include_self": False} for r in ("amax", "amin")),
    ],
    "slice_scatter": [
        {"self": V("5 a b"), "src": V("2 a b"), "start": -3, "end": 4},
        {"self": V("a 7 b"), "src": V("a 3 b"), "dim": 1, "start": 1, "step": 2},
    ],
    "one_hot": [{"self": Indices("a b", below="5"), "num_classes": 6}],
    "reverse_sequence": [
        {"self": V("5 a b"), "lengths": Indices("a", below="6")},
        {"self": V("a b 4"), "lengths": Indices("a", below="5"), "batch_dim": 0, "time_dim": -1},
    ],
    # Norms and distances
    "norm": [{"p": p, "keepdim": p == 1} for p in _ORDERS],
    "dist": [{"p": p} for p in _ORDERS],
    "nuclear_norm": [{"self": _MATRIX}, {"self": _MATRIX, "keepdim": True}],
    "nuclear_norm.dim": [{"dim": [0, 2]}, {"dim": [2, 1], "keepdim": True}],
    "pdist": [{"self": _MATRIX, "p": float(p)} for p in _ORDERS[:-1]],
    "cdist": [{"x1": V("a b d"), "x2": V("c d"), "p": float(p)} for p in _ORDERS[:-1]],
    "renorm": [{"p": p, "maxnorm": 3.5} for p in _ORDERS[1:-1]],
    # Matrix products
    "mm": [{"self": _MATRIX, "mat2": V("b c")}],
    "bmm": [{"self": V("d a b"), "mat2": V("d b c")}],
    "mv": [{"self": _MATRIX, "vec": V("b")}],
    "dot": [{"self": V("a"), "tensor": V("a")}],
    "matmul": [
        {"self": V(left), "other": V(right)}
        for left in ("b", "a b", "d 1 a b")
        for right in ("b", "b c", "2 b c")
    ],
    "addmm": _with_addend("a c", mat1=_MATRIX, mat2=V("b c")),
    "addmv": _with_addend("a", mat=_MATRIX, vec=V("b")),
    "addr": _with_addend("a b", vec1=V("a"), vec2=V("b")),
    "addbmm": _with_addend("a c", batch1=V("d a b"), batch2=V("d b c")),
    "baddbmm": _with_addend("d a c", batch1=V("d a b"), batch2=V("d b c")),
    "linear": [{"weight": V("d c")}, {"weight": V("d c"), "bias": V("d")}],
    "linear_bias_act": [
        {"weight": V("d c")},
        {"weight": V("d c"), "bias": V("d"), "activation": "relu", "residual": V("a b d")},
    ],
    "bilinear": [
        {"input1": _MATRIX, "input2": V("a c"), "weight": V("d b c"), "bias": bias}
        for bias in (None, V("d"))
    ],
    "chain_matmul": [{"matrices": [_MATRIX, V("b c"), V("c d")]}],
    "tensordot": [{"other": V("c d b"), "dims_self": [1, 2], "dims_other": [2, 0]}],
    "cross": [{"self": V("a 3"), "other": V("a 3"), "dim": dim} for dim in (None, 1)],
    # Convolution and pooling
    **{f"conv{rank}d": _convolutions(rank) for rank in (1, 2, 3)},
    **{
        f"conv{rank}d.padding": [
            _convolutions(rank)[0] | {"padding": "valid"},
            _convolutions(rank)[2] | {"padding": "same", "stride": [1] * rank},
        ]
        for rank in (1, 2, 3)
    },
    **{f"conv_transpose{rank}d": _convolutions(rank, transposed=True) for rank in (1, 2, 3)},
    "convolution": _ANY_CONVOLUTION,
    "conv_bias_act": [
        _convolutions(1)[2] | {"activation": "relu"},
        _convolutions(2)[0] | {"activation": "relu", "residual": V("a 2 5 5")},
    ],
    "_convolution": _ANY_CONVOLUTION,
    "_convolution_nogroup": [row for row in _ANY_CONVOLUTION if row["groups"] == 1],
    "cudnn_convolution": _convolutions(2, input_name="self"),
    "cudnn_convolution_transpose": _convolutions(2, transposed=True, input_name="self"),
    "conv_tbc": [{"self": V("7 a 3"), "weight": V("3 3 2"), "bias": V("2"), "pad": 1}],
    **{f"max_pool{rank}d": _pools(rank, dilation=[2] * rank) for rank in (1, 2, 3)},
    "max_pool2d_with_indices": _pools(2, dilation=[2, 2]),
    **{f"avg_pool{rank}d": _pools(rank, count_include_pad=False) for rank in (1, 2, 3)},
    "lp_pool2d": [
        _pools(2)[order == 2.0] | {"self": Probabilities("a b 9 8"), "norm_type": order}
        for order in (1.0, 2.0, 2.5, -1.0, math.inf, -math.inf)
    ],
    "adaptive_avg_pool2d": [
        {"self": V("a b 7 5"), "output_size": size} for size in ([1, 1], [3, 4])
    ],
    # Padding and resampling
    "pad": [
        {"pad": [2, 1, 0, 3, 1, 0], "value": 3.0},
        *(
            {"self": V("a b 4 5"), "pad": [2, 3, -1, 2], "mode": mode}
            for mode in ("constant", "reflect", "replicate", "circular", "symmetric")
        ),
    ],
    **_upsamplings("upsample_nearest2d", 2),
    **_upsamplings("upsample_linear1d", 1),
    **_upsamplings("upsample_bilinear2d", 2),
    **_upsamplings("upsample_trilinear3d", 3),
    "pixel_shuffle": [{"self": V("a 8 b c"), "upscale_factor": 2}],
    "pixel_unshuffle": [{"self": V("a b 6 9"), "downscale_factor": 3}],
    "grid_sampler": [
        _IMAGES | {"interpolation_mode": 0, "padding_mode": 0},
        _IMAGES | {"interpolation_mode": 1, "padding_mode": 1, "align_corners": True},
        _IMAGES | {"interpolation_mode": 2, "padding_mode": 2},
        _VOLUMES | {"interpolation_mode": 0, "padding_mode": 2, "align_corners": True},
    ],
    "im2col": [_PATCHES | {"self": V("a b 6 5")}, _PATCHES | {"self": V("a 4 b")}],
    "col2im": [
        _PATCHES | {"self": V(columns), "output_size": [6, 5]} for columns in ("a 12 21", "6 21")
    ],
    # Normalisation and attention
    "layer_norm": [
        {"input": V("a b 6"), "normalized_shape": [6], **_AFFINE},
        {"input": V("a 3 6"), "normalized_shape": [3, 6], "eps": 0.1},
    ],
    "rms_norm": [
        {"input": V("a b 6"), "normalized_shape": [6], **_AFFINE},
        {"input": V("a 3 6"), "normalized_shape": [3, 6], "eps": 0.1},
    ],
    "native_layer_norm": [{"input": V("4 6"), **_AFFINE, "M": 4, "N": 6, "eps": 1e-3}],
    "group_norm": [
        {"input": V("a 6 b c"), "num_groups": 2, **_AFFINE},
        {"input": V("a 6 b"), "num_groups": 1, "eps": 0.1},
    ],
    "batch_norm": [
        {"input": V("a 6 b c"), **_AFFINE, **_RUNNING, "training": training}
        for training in (False, True)
    ],
    "instance_norm": [
        {"input": V("a 6 b c"), **_AFFINE, **_RUNNING, "use_input_stats": uses_input}
        for uses_input in (False, True)
    ],
    "local_response_norm": [
        {"input": V("a b c d"), "size": 3, "alpha": 2.0},
        {"input": V("a b c"), "size": 4, "alpha": 0.5, "beta": 1.5, "k": 2.0},
    ],
    "scaled_dot_product_attention": [
        _ATTENDED,
        _ATTENDED | {"is_causal": True, "scale": 0.25},
        _ATTENDED | {"attn_mask": Mask("b c")},
        _ATTENDED | {"attn_mask": V("a 1 b c")},
        _ATTENDED | {"key": V("a 2 c 8"), "value": V("a 2 c d"), "enable_gqa": True},
    ],
    # Recurrent layers
    "lstm": [*_recurrent_layers(4), _recurrent(4, layers=2, directions=2, width=3)],
    "gru": _recurrent_layers(3),
    "rnn_tanh": _recurrent_layers(1),
    "rnn_relu": _recurrent_layers(1),
    # Losses
    "ctc_loss.IntList": _transcriptions(lambda *lengths: list(lengths)),
    "ctc_loss.Tensor": _transcriptions(lambda *lengths: Given("3", lengths)),
    "nll_loss": _reduced(_CLASSIFIED, _CLASSIFIED | _WEIGHTED),
    "nll_loss2d": _reduced(_PIXELS, _PIXELS | _WEIGHTED),
    "cross_entropy_loss": _reduced(
        _CLASSIFIED,
        _PIXELS | _WEIGHTED | {"label_smoothing": 0.25},
        {"self": V("a 5"), "target": Probabilities("a 5")},
    ),
    "multi_margin_loss": _reduced(_CLASSIFIED, _CLASSIFIED | _WEIGHTED | {"p": 2, "margin": 0.5}),
    "multilabel_margin_loss": _reduced({"self": V("a 5"), "target": Indices("a 5", below="5")}),
    "kl_div": _reduced(_LABELLED, _LABELLED | {"log_target": True}),
    "poisson_nll_loss": _reduced(
        {"log_input": True, "full": True},
        {"input": Probabilities("a b c"), "log_input": False, "full": False},
    ),
    "soft_margin_loss": _reduced({"target": Signs("a b c")}),
    "hinge_embedding_loss": _reduced({"target": Signs("a b c"), "margin": 0.5}),
    "margin_ranking_loss": _reduced({"target": Signs("a b c"), "margin": 0.5}),
    "triplet_margin_loss": _reduced({}, {"margin": 0.5, "p": 3.0, "swap": True}),
    "cosine_embedding_loss": _reduced(
        {"input1": _MATRIX, "input2": _MATRIX, "target": Signs("a"), "margin": 0.25}
    ),
    "binary_cross_entropy_with_logits": _reduced(
        _LABELLED, _LABELLED | {"weight": Probabilities("b"), "pos_weight": Probabilities("b")}
    ),
    "binary_cross_entropy": _reduced(
        _LABELLED | {"self": Probabilities("a b"), "weight": Probabilities("b")}
    ),
    # 8-bit
    "quantize": [
        {"scale": Scales()},
        {"scale": Scales(), "zero_point": Bytes()},
        {"scale": Scales("c"), "zero_point": Bytes("c", torch.int8), "axis": -1},
    ],
    "dequantize": [
        {"input": Bytes("a b c"), "scale": Scales()},
        {"input": Bytes("a b c"), "scale": Scales("b"), "zero_point": Bytes("b")},
    ],
    "quantized_linear": [
        _quantized_product("a b c", "d c", per_channel=each) for each in (False, True)
    ],
    "quantized_conv2d": [
        _convolutions(2)[0] | _quantized_product("3 7 6", "2 3 3 2", per_channel=False),
        _convolutions(2)[1] | _quantized_product("a b 7 6", "2 b 3 2", per_channel=True),
        _convolutions(2)[2] | _quantized_product("a 4 7 6", "6 2 3 2", per_channel=True),
    ],
    "quantized_max_pool2d": [
        row | {"self": Bytes("a b 9 8")} for row in _pools(2, dilation=[2, 2])
    ],
    "quantized_avg_pool2d": [
        row
        | {"self": Bytes("a b 9 8"), "scale": Scales(each), "zero_point": Bytes(each)}
        | {"output_scale": Scales(each), "output_zero_point": Bytes(each)}
        for row, each in zip(_pools(2, count_include_pad=False), ("", "", "b"), strict=True)
    ],
    # Training
    "sgd_step_": [
        {"velocity": None},
        {"momentum": 0.75, "weight_decay": 0.25},
        {"momentum": 0.75, "nesterov": True},
    ],
    "adamw_step_": [
        {"exp_avg_sq": Probabilities("a b c")},
        {"exp_avg_sq": Probabilities("a b c"), "step": 7, "lr": 0.5, "beta1": 0.5, "eps": 0.25},
    ],
    "unscale_": [{"scale": 4.0, "found_non_finite": Mask("")}],
}
