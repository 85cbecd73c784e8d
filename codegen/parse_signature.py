"""Parses PyTorch's signature syntax."""

import re
from typing import NamedTuple

from . import names
from .conversion import convert
from .diagnostics import LimitError, MistakeError, quoted, suggest
from .document import Text
from .signature import (
    BOOL,
    DTYPE,
    DTYPES,
    FLOAT,
    INT,
    INT64_RANGE,
    INT_LIST,
    MAX_ARGUMENTS,
    MEMORY_FORMAT,
    MEMORY_FORMATS,
    SCALAR,
    TENSOR,
    Base,
    Expression,
    Parameter,
    Signature,
    Type,
    literal,
)
from .syntax import MAX_LENGTH

# The runtime's kMaxResults and kMaxRank.
MAX_RESULTS = 8
MAX_LIST_SIZE = 16

_EXAMPLE = "a signature reads like: scale(Tensor self, Scalar factor=1) -> Tensor"
_TOKEN = re.compile(
    r"""(?P<number>-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|-inf\b)
      | (?P<name>[A-Za-z_]\w*)
      | (?P<string>"([^"\\]|\\.)*"|'([^'\\]|\\.)*')
      | (?P<symbol>->|\S)""",
    re.VERBOSE | re.ASCII,
)
_BASES = {str(base): Type(base) for base in Base if base not in (Base.NONE, Base.TUPLE)}
_BASES["SymInt"] = INT
_LIST_BASES = (Base.TENSOR, Base.INT, Base.FLOAT, Base.DIMNAME)
_RESULT_TYPES = (TENSOR, Type(Base.TENSOR, is_list=True), SCALAR, INT, FLOAT, BOOL)
_ESCAPES = {"n": "\n", "t": "\t", "\\": "\\", '"': '"', "'": "'"}
_NAMED_DEFAULTS = {
    "None": literal(None),
    "True": literal(True),
    "False": literal(False),
    "inf": literal(float("inf")),
    "Mean": literal(1),
    "float": literal("float32", DTYPE),
    "long": literal("int64", DTYPE),
    **{name: literal(name, DTYPE) for name in DTYPES},
    **{name: literal(name, MEMORY_FORMAT) for name in MEMORY_FORMATS},
}


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


def parse_signature(text: Text) -> Signature:
    if len(text.value) > MAX_LENGTH:
        raise LimitError(text.location, f"a signature is limited to {MAX_LENGTH} characters")
    return _Parser(text).signature()


class _Parser:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._matches = _TOKEN.finditer(text.value)
        self._next = _Token("", "", 0)
        self._variables: set[str] = set()
        self._take()

    def signature(self) -> Signature:
        name = self._name("the op's name")
        self._check_name(name, names.refuse_op_name(name.text))
        overload = self._name("the overload's name").text if self._accept(".") else ""
        arguments = self._arguments()
        self._expect("->")
        results = self._results(arguments)
        if self._next.kind != "end":
            raise self._unexpected("the end of the signature")
        text = " ".join(filter(None, map(str.strip, self._text.value.split("\n"))))
        return Signature(text, name.text, overload, arguments, results)

    def _arguments(self) -> tuple[Parameter, ...]:
        self._expect("(")
        arguments: list[Parameter] = []
        keyword_only = False
        while not self._accept(")"):
            if arguments and not self._accept(","):
                raise self._unexpected("',' or ')'")
            if not keyword_only and self._accept("*"):
                keyword_only = True
                self._expect(",")
            arguments.append(self._argument(keyword_only=keyword_only))
            self._check_last(arguments)
        return tuple(arguments)

    def _argument(self, *, keyword_only: bool) -> Parameter:
        kind, alias, mutated = self._type()
        name = self._name("the argument's name")
        self._check_name(name, names.refuse_argument_name(name.text))
        default = self._default(kind) if self._accept("=") else None
        return Parameter(name.text, kind, default, keyword_only, alias, mutated, name.offset)

    def _check_last(self, arguments: list[Parameter]) -> None:
        last = arguments[-1]
        if len(arguments) > MAX_ARGUMENTS:
            raise self._mistake(last.offset, f"an op takes at most {MAX_ARGUMENTS} arguments")
        self._variables.add(names.variable(last.name))
        if len(self._variables) < len(arguments):
            raise self._mistake(last.offset, f"duplicate argument '{last.name}'", "rename one")
        if len(arguments) > 1 and arguments[-2].default and not (last.keyword_only or last.default):
            message = f"'{last.name}' has no default, but follows an argument that has one"
            raise self._mistake(last.offset, message, "give it one, or put it after '*'")

    def _results(self, arguments: tuple[Parameter, ...]) -> tuple[Parameter, ...]:
        if not self._accept("("):
            return (self._result(arguments),)
        results: list[Parameter] = []
        while not self._accept(")"):
            if results and not self._accept(","):
                raise self._unexpected("',' or ')'")
            if len(results) == MAX_RESULTS:
                raise self._mistake(self._next.offset, f"an op has at most {MAX_RESULTS} results")
            result = self._result(arguments)
            if result.name and any(other.name == result.name for other in results):
                message = f"duplicate result {quoted(result.name)}"
                raise self._mistake(result.offset, message, "rename one")
            results.append(result)
        return tuple(results)

    def _result(self, arguments: tuple[Parameter, ...]) -> Parameter:
        offset = self._next.offset
        kind, alias, mutated = self._type()
        if kind not in _RESULT_TYPES:
            hint = "use " + ", ".join(map(str, _RESULT_TYPES))
            raise self._mistake(offset, f"an op cannot return {kind}", hint)
        if alias and not any((a.alias, a.mutated) == (alias, mutated) for a in arguments):
            message = f"no argument has the result's mark ({alias}{'!' if mutated else ''})"
            raise self._mistake(offset, message, "mark the argument that it returns")
        name = self._take().text if self._next.kind == "name" else ""
        return Parameter(name, kind, alias=alias, mutated=mutated, offset=offset)

    def _type(self) -> tuple[Type, str, bool]:
        """With its alias, and whether that is mutated."""
        name = self._name("a type")
        if name.text not in _BASES:
            message = f"unknown type {quoted(name.text)}"
            raise self._mistake(name.offset, message, suggest(name.text, _BASES))
        parsed = _BASES[name.text]
        base = parsed.base
        alias, mutated = self._alias_mark() if base is Base.TENSOR else ("", False)
        if self._accept("["):
            if base not in _LIST_BASES:
                hint = f"lists hold {', '.join(_LIST_BASES)}"
                raise self._mistake(name.offset, f"lists of {base} are not supported", hint)
            parsed = Type(base, is_list=True, size=self._list_size(base))
        if self._accept("?"):
            parsed = Type(base, parsed.is_list, parsed.size, optional=True)
        if self._next.text == "[" or (base is Base.TENSOR and parsed.is_list and parsed.optional):
            message = "a list cannot hold optional values, and a list of tensors cannot be optional"
            raise self._mistake(name.offset, message, "pass an empty list for none")
        return parsed, alias, mutated

    def _alias_mark(self) -> tuple[str, bool]:
        if not self._accept("("):
            return "", False
        alias = self._name("an alias, as in Tensor(a)").text
        mutated = self._accept("!")
        if self._accept("->"):  # `a -> *` only adds that the result is a list of views
            self._expect("*")
        self._expect(")")
        return alias, mutated

    def _list_size(self, base: Base) -> int:
        if self._accept("]"):
            return 0
        size = self._take()
        if base is Base.TENSOR or size.text not in map(str, range(1, MAX_LIST_SIZE + 1)):
            message = f"a list's size is from 1 to {MAX_LIST_SIZE}, and Tensor[] has none"
            raise self._mistake(size.offset, message, f"write {base}[] for any length")
        self._expect("]")
        return int(size.text)

    def _default(self, wanted: Type) -> Expression:
        offset = self._next.offset
        value = self._list() if self._accept("[") else self._constant()
        if converted := convert(value, wanted):
            return converted
        hint = "an argument that may be None has a '?' after its type"
        if value != literal(None):
            hint = f"give a default of type {wanted.present}, or change the type"
        raise self._mistake(offset, f"the default is {value.type}, but must be {wanted}", hint)

    def _list(self) -> Expression:
        items: list[Expression] = []
        while not self._accept("]"):
            if items and not self._accept(","):
                raise self._unexpected("',' or ']'")
            if self._next.kind != "number" or len(items) == MAX_LIST_SIZE:
                raise self._unexpected(f"a list of up to {MAX_LIST_SIZE} numbers")
            items.append(self._constant())
        is_float = any(item.type == FLOAT for item in items)
        kind = Type(Base.FLOAT, is_list=True) if is_float else INT_LIST
        return Expression("list", kind, tuple(items))

    def _constant(self) -> Expression:
        if self._next.text in ('"', "'"):
            hint = "YAML ends a line at ' #', unless the whole signature is in quotes"
            raise self._mistake(self._next.offset, "this quote is never closed", hint)
        if self._next.kind not in ("number", "string", "name"):
            raise self._unexpected("a default")
        token = self._take()
        if token.kind == "string":
            unescaped = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[0]), token.text[1:-1])
            return literal(unescaped)
        if token.kind == "number":
            return self._number(token)
        if token.text not in _NAMED_DEFAULTS:
            hint = suggest(token.text, _NAMED_DEFAULTS) + " (text goes in quotes)"
            raise self._mistake(token.offset, f"unknown default {quoted(token.text)}", hint)
        return _NAMED_DEFAULTS[token.text]

    def _number(self, token: _Token) -> Expression:
        if not token.text.lstrip("-").isdigit():
            return literal(float(token.text))
        if len(token.text) > len(str(INT64_RANGE.start)) or int(token.text) not in INT64_RANGE:
            message = "the default does not fit in 64 bits"
            raise self._mistake(token.offset, message, "write a float, such as 1e30")
        return literal(int(token.text))

    def _take(self) -> _Token:
        taken = self._next
        if match := next(self._matches, None):
            self._next = _Token(match.lastgroup or "", match[0], match.start())
        else:
            self._next = _Token("end", "", len(self._text.value))
        return taken

    def _accept(self, symbol: str) -> bool:
        found = self._next.text == symbol
        if found:
            self._take()
        return found

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(f"'{symbol}'")

    def _name(self, what: str) -> _Token:
        if self._next.kind != "name":
            raise self._unexpected(what)
        return self._take()

    def _check_name(self, name: _Token, refusal: str) -> None:
        if refusal:
            raise self._mistake(name.offset, f"{quoted(name.text)} {refusal}", "rename it")

    def _unexpected(self, wanted: str) -> MistakeError:
        found = "the end" if self._next.kind == "end" else quoted(self._next.text)
        return self._mistake(self._next.offset, f"expected {wanted}, but found {found}", _EXAMPLE)

    def _mistake(self, offset: int, message: str, hint: str = "") -> MistakeError:
        return MistakeError(self._text.locate(offset), message, hint)
