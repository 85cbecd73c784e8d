"""The results of a view op that is written in C++, as PyTorch's own views."""

from typing import Any

from .. import _native
from ._description import Op, Values
from ._fake import specialise, stand_ins
from ._values import tensors_of


def find_views(op: Op, values: Values) -> list[Any] | None:
    """None unless each result is a view that PyTorch can hold, without a negative stride."""
    if op.mutates or not all(result.alias for result in op.results):
        return None
    specialise(values)
    sources = tensors_of(values)
    results = []
    described = _native.torch_views(op.schema, stand_ins(op, values))
    for result, layouts in zip(op.results, described, strict=True):
        views = []
        for layout in layouts:
            if layout is None:
                return None
            place, sizes, strides, offset = layout
            source = sources[place]
            views.append(source.as_strided(sizes, strides, source.storage_offset() + offset))
        results.append(views if result.is_list else views[0])
    return results
