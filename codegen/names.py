"""The names that generated C++ and Python cannot use as they are."""

import keyword
import re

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
_C_MACROS_AND_TYPES = _words("""
    alloca assert errno int64_t linux offsetof stderr stdin stdout uint8_t uint32_t unix va_arg
    va_copy va_end va_start
""")
# A namespace cannot share its name with a function of the C library. These are the likely ones.
_GLOBAL_NAMES = _words("""
    abs access acos alarm asin atan cbrt ceil clock clone close cos cosh div erf exit exp floor free
    gamma hwy index link log main nice open pipe pow rand random read remainder remove rename round
    select signal sin sinh sleep sqrt stat std sync system tan tanh time timespec timeval timezone
    tm trunc wait write
""")
_LIBRARY_MEMBERS = _words("any_backend cpu cuda detail infer register_ops")
_TEMPLATE_VARIABLES = _words("""
    backward backward_elements backward_formula backward_results backward_shares backward_totals
    backward_windows call kernel op outputs run specs target_device tensor_arguments
""")


def refuse_argument_name(name: str) -> str:
    """Why an argument cannot have this name, or nothing if it can."""
    if name == "out":
        return "is taken by the out= form, which is derived from the entry"
    return _refuse_identifier(name)


def refuse_op_name(name: str) -> str:
    if name in _CPP_KEYWORDS:
        return "is a C++ keyword"
    if name in _C_MACROS_AND_TYPES or name.isupper():
        return "could be a macro of the C library"
    if name in _LIBRARY_MEMBERS:
        return "is used by the generated code"
    return _refuse_identifier(name)


def refuse_namespace(name: str) -> str:
    if name in _GLOBAL_NAMES:
        return "is already a global name in C++"
    return refuse_op_name(name)


def variable(name: str) -> str:
    """The C++ name of an argument. One with a capital could hide a type or meet a macro."""
    taken = name in _CPP_KEYWORDS or name in _C_MACROS_AND_TYPES or name in _TEMPLATE_VARIABLES
    return f"{name}_" if taken or not name.islower() else name


def _refuse_identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        return "is not a name: use ASCII letters, digits and '_', and start with a letter"
    if keyword.iskeyword(name):
        return "is a Python keyword"
    if re.match(r"_[A-Z_]|_$", name):
        return "is reserved in C++"
    return f"is longer than {_MAX_LENGTH} characters" if len(name) > _MAX_LENGTH else ""
