"""How much a compile tries."""

from dataclasses import dataclass, replace

from ..runtime.errors import require_count, unknown_name
from ..runtime.local.catalog import is_slow_cpu


@dataclass(frozen=True)
class Effort:
    train_size: int
    val_size: int
    test_size: int
    trials: int
    tune_solver: bool = True
    max_exemplars: int = 4
    depth: int | None = None  # None leaves the program's own.
    is_demonstration: bool = False

    def __post_init__(self) -> None:
        for split, size in (("training", self.train_size), ("validation", self.val_size)):
            require_count(f"The size of the {split} split", size, minimum=1)
        require_count("The size of the test split", self.test_size, minimum=0 if self.is_demonstration else 1)

    @property
    def sizes(self) -> tuple[int, int, int]:
        return self.train_size, self.val_size, self.test_size


# A test of far fewer than 200 problems seldom shows a gain of the usual size, however good the search was.
HOSTED_TEST_SIZE = 200
_HOSTED = {
    "quick": Effort(40, 40, HOSTED_TEST_SIZE, trials=12),
    "standard": Effort(100, 100, HOSTED_TEST_SIZE, trials=32),
    "thorough": Effort(200, 300, 300, trials=64),
}
# A CPU makes a few passes over a problem in a minute, so the embedded model's efforts are smaller.
_EMBEDDED = {
    "quick": Effort(12, 12, 12, trials=3, tune_solver=False, max_exemplars=2, depth=2),
    "standard": Effort(40, 40, 60, trials=12),
    "thorough": Effort(100, 100, 200, trials=24),
}
_SLOW_CPU_QUICK = replace(_EMBEDDED["quick"], train_size=6, val_size=6, test_size=6, trials=2)
# A program's first compile is sized to end within minutes. A test that small could show nothing, so it has none.
_DEMONSTRATION = replace(_EMBEDDED["quick"], val_size=8, test_size=0, depth=1, trials=2, is_demonstration=True)
_SLOW_CPU_DEMONSTRATION = replace(_DEMONSTRATION, val_size=4)


def program_effort(name: str, embedded: bool) -> Effort:
    if name == "quick" and embedded:
        return _SLOW_CPU_DEMONSTRATION if is_slow_cpu() else _DEMONSTRATION
    return effort_named(name, embedded)


def effort_named(name: str, embedded: bool) -> Effort:
    if name not in _HOSTED:
        raise unknown_name("effort", name, _HOSTED)
    if name == "quick" and embedded and is_slow_cpu():
        return _SLOW_CPU_QUICK
    return (_EMBEDDED if embedded else _HOSTED)[name]
