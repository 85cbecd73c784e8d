"""The names that generated C++ and Python cannot use as they are."""

import keyword
import re
from functools import lru_cache

from . import c_names

_MAX_LENGTH = 100


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CPP_KEYWORDS = _words("""
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq
""")
_C_TYPES = _words("int64_t uint8_t uint32_t")  # those that the templates write
_LIBRARY_MEMBERS = _words("any_backend cpu cuda detail infer register_ops")
_TEMPLATE_VARIABLES = _words("""
    backward backward_elements backward_formula backward_results backward_shares backward_totals
    backward_windows box_results call kept_apart kernel op outputs run specs target_device
    tensor_arguments
""")
_TAKEN = _CPP_KEYWORDS | _C_TYPES | _TEMPLATE_VARIABLES | c_names.MACROS
_OTHER_VARIABLES = re.compile(r"out_\d_|op_scope_")


def refuse_argument_name(name: str) -> str:
    """Why an argument cannot have this name, or nothing if it can."""
    if name == "out":
        return "is taken by the out= form, which is derived from the entry"
    return _refuse_identifier(name)


def refuse_op_name(name: str) -> str:
    if name in _CPP_KEYWORDS:
        return "is a C++ keyword"
    if refusal := _refuse_identifier(name):
        return refusal
    if name in _C_TYPES or c_names.could_be_macro(name):
        return "could be a macro of the C library"
    return "is used by the generated code" if name in _LIBRARY_MEMBERS else ""


def refuse_namespace(name: str) -> str:
    if refusal := refuse_op_name(name):
        return refusal
    return "is already a global name in C++" if c_names.could_be_global(name) else ""


@lru_cache(maxsize=4096)
def variable(name: str) -> str:
    """The C++ name of an argument. One with a capital could hide a type or meet a macro."""
    is_free = name.islower() and name not in _TAKEN and not _OTHER_VARIABLES.fullmatch(name)
    return name if is_free else f"{name}_"


def _refuse_identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return "is not a name: use ASCII letters, digits and '_', and start with a letter"
    if keyword.iskeyword(name):
        return "is a Python keyword"
    if re.match(r"_[A-Z_]|_$", name):
        return "is reserved in C++"
    return f"is longer than {_MAX_LENGTH} characters" if len(name) > _MAX_LENGTH else ""
