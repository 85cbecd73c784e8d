"""Turns YAML nodes into entries, and checks each key on its own."""

import re
from pathlib import Path
from typing import Any

from .diagnostics import AlreadyReportedError, Diagnostics, MistakeError, nearest, quoted
from .document import Mapping, Node, Text, read_document
from .entry import BUILTIN_NAMESPACE, Entry, Schema, Testing
from .forms import as_mapping
from .keys import BODY_KEYS, ENTRY_KEYS, SCHEMA_KEYS, TEST_KEYS, read_keys, read_root
from .parse_signature import parse_signature

_REQUIRED = {name: key.if_missing for name, key in ENTRY_KEYS.items() if key.if_missing}
# Every other key that is not a body fills the field of Entry that has its name.
_FIELDS = {"let": "lets", "require": "requires"}


def load_schema(path: Path, diagnostics: Diagnostics, *, is_builtin: bool) -> Schema:
    root = as_mapping(read_document(path, diagnostics), "a schema")
    values = read_root(root, SCHEMA_KEYS, diagnostics)
    namespace = values.get("namespace", "")
    if namespace == BUILTIN_NAMESPACE and not is_builtin:
        message = f"{quoted(namespace)} is the namespace of the built-in ops"
        diagnostics.add(root.values["namespace"].location, message, "choose another")
        namespace = ""
    if "ops" not in values:
        raise AlreadyReportedError

    entries, broken_names = [], set()
    for node in values["ops"]:
        failures = diagnostics.failures
        with diagnostics.attempt():
            entries.append(_entry(as_mapping(node, "an entry"), namespace, diagnostics))
        if diagnostics.failures > failures:
            broken_names.add(_written_name(node))
    return Schema(namespace, tuple(entries), frozenset(broken_names))


def _written_name(node: Node) -> str:
    func = node.values.get("func") if isinstance(node, Mapping) else None
    return re.split(r"\W", func.value.strip(), maxsplit=1)[0] if isinstance(func, Text) else ""


def _entry(node: Mapping, namespace: str, diagnostics: Diagnostics) -> Entry:
    """The entry, even if some keys are wrong, as long as its body can still be checked."""
    values = read_keys(node, ENTRY_KEYS, diagnostics)
    meant = _misspelled_keys(node)
    for name, hint in _REQUIRED.items():
        if name not in node.values and name not in meant:
            diagnostics.add(node.location, f"the entry has no '{name}' key", hint)
    if "let" in node.values and "let" not in values:
        meant.add("let")

    fields: dict[str, Any] = values.pop("grad", {})
    if "test" in values:
        values["test"] = Testing(**read_keys(values["test"], TEST_KEYS, diagnostics))
    fields |= {_FIELDS.get(key, key): values[key] for key in values if key not in BODY_KEYS}
    with diagnostics.attempt():
        fields |= _body(node, values, meant)
    if "func" not in fields:
        raise AlreadyReportedError
    signature = parse_signature(fields["func"])
    if "body_kind" not in fields or meant & {"let", "infer", "shape", "instead"}:
        raise AlreadyReportedError
    locations = {key: value.location for key, value in node.values.items()}
    if "autocast" not in fields:
        locations.pop("autocast", None)  # so that nothing is checked against the policy
    return Entry(namespace, signature=signature, locations=locations, **fields)


def _body(node: Mapping, values: dict[str, Any], meant: set[str]) -> dict[str, Any]:
    given = [key for key in node.values if key in BODY_KEYS]
    if not given:
        if meant & set(BODY_KEYS):
            raise AlreadyReportedError
        hint = f"add one of {', '.join(BODY_KEYS)}"
        raise MistakeError(node.location, "the entry has no body", hint)
    kind = given[0]
    if given[1:]:
        message = f"the entry has two bodies, '{kind}' and '{given[1]}'"
        raise MistakeError(node.keys[given[1]].location, message, "keep one")
    if kind not in values:
        raise AlreadyReportedError
    if kind != "kernels":
        return {"body_kind": kind, "code": values[kind]}
    kernels = values[kind]
    if "any" in kernels:
        return {"body_kind": "any", "code": kernels["any"]}
    return {"body_kind": kind, "code": next(iter(kernels.values())), "kernels": kernels}


def _misspelled_keys(node: Mapping) -> set[str]:
    """The known keys that the unknown ones seem to be typos of."""
    meant = (nearest(name, ENTRY_KEYS) for name in node.keys if name not in ENTRY_KEYS)
    return set(filter(None, meant))
