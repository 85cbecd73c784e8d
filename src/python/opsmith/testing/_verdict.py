"""How one check of one op ended."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Verdict:
    """With no pass, no gap and no failure, the check does not apply to the op."""

    passes: int = 0  # of its trials
    gaps: list[str] = field(default_factory=list)  # why some or all of them could not run
    failure: str = ""
    program: str = ""  # which repeats the failure
