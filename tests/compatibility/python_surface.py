"""The package's public names, with their parameters. The ops come from their schemas instead."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import opsmith

MODULES = ("", ".cuda", ".optim", ".sysconfig", ".testing", ".torch")

# Programs get these from functions, and need no other member of them.
_ONLY = {"opsmith.Library": (), "opsmith.testing.Call": (), "opsmith.testing.Op": ("bind",)}
_STUBS = {
    node.name: node
    for node in ast.parse(Path(opsmith.__file__).with_name("_native.pyi").read_text()).body
    if isinstance(node, ast.ClassDef | ast.FunctionDef)
}


def python_names():
    ops = opsmith._native.functions("opsmith")
    for module in (import_module(f"opsmith{name}") for name in MODULES):
        for name in sorted(module.__all__):
            if module is not opsmith or name not in ops:
                yield from _describe(f"{module.__name__}.{name}", getattr(module, name))


def _describe(path, value):
    name = path.rpartition(".")[2]
    if value is getattr(opsmith._native, name, None) and name in _STUBS:
        yield from _from_stub(path, _STUBS[name], value)
    elif inspect.isfunction(value):
        yield path + _parameters(value)
    else:
        yield path
        if inspect.isclass(value):
            yield from _members(path, value)


def _members(path, kind):
    members = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("opsmith"):
            members |= vars(base)
    for name in _ONLY.get(path, sorted(members)):
        if _is_our_function(members[name]) and _is_public(name):
            yield f"{path}.{name}{_parameters(members[name])}"
        elif not name.startswith("_"):
            yield f"{path}.{name}"


def _is_our_function(member):
    """What Python itself adds to a class depends on its version."""
    return inspect.isfunction(member) and member.__globals__["__name__"].startswith("opsmith")


def _parameters(function):
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def _from_stub(path, node, value):
    """Only what is really there counts."""
    if isinstance(node, ast.FunctionDef):
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        yield f"{path}({ast.unparse(node.args)})"
        return
    yield path
    bases = [_STUBS[base.id] for base in node.bases if isinstance(base, ast.Name)]
    for member in (member for kind in (node, *bases) for member in kind.body):
        name = (
            member.targets[0].id if isinstance(member, ast.Assign) else getattr(member, "name", "")
        )
        if _is_public(name) and hasattr(value, name):
            is_method = isinstance(member, ast.FunctionDef) and not member.decorator_list
            yield from (
                _from_stub(f"{path}.{name}", member, None) if is_method else [f"{path}.{name}"]
            )


def _is_public(name):
    return not name.startswith("_") or name.endswith("__")
