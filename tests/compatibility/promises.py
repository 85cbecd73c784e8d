"""One line of the recorded surface, and when a later one keeps it."""

import re
from dataclasses import dataclass

_LINE = re.compile(
    r"(?P<name>[^(|]*?)(?:\((?P<parameters>.*?)\)(?P<result> -> .*?)?)?(?: \| (?P<traits>.*))?"
)
_PARAMETER = re.compile(r"(?:[^,(\[]|\([^)]*\)|\[[^\]]*\])+")


@dataclass(frozen=True)
class Promise:
    """Written as `name(parameters) -> result | traits`, of which only the name is needed."""

    name: str
    positional: tuple[str, ...]
    keywords: frozenset[str]
    result: str
    traits: frozenset[str]

    @classmethod
    def read(cls, line):
        parts = _LINE.fullmatch(line).groupdict("")
        parameters = [each.strip() for each in _PARAMETER.findall(parts["parameters"])]
        star = parameters.index("*") if "*" in parameters else len(parameters)
        return cls(
            parts["name"],
            tuple(parameters[:star]),
            frozenset(parameters[star + 1 :]),
            parts["result"],
            frozenset(parts["traits"].split()),
        )

    def keeps(self, old):
        """Every use of `old` means the same: what is new is a trait, or has a default."""
        count = len(old.positional)
        added = [*self.positional[count:], *(self.keywords - old.keywords)]
        return (
            (self.name, self.result) == (old.name, old.result)
            and self.positional[:count] == old.positional
            and self.keywords >= old.keywords
            and self.traits >= old.traits
            and all("=" in parameter for parameter in added)
        )


def not_kept(lines, by):
    """Those of `lines` that no line of `by` keeps."""
    offers = {}
    for promise in map(Promise.read, by):
        offers.setdefault(promise.name, []).append(promise)

    def is_kept(promise):
        return any(offer.keeps(promise) for offer in offers.get(promise.name, ()))

    return [line for line in lines if not is_kept(Promise.read(line))]
