"""The memory as a program holds it: read once, shared by the program's copies, and saved with it."""

import re
import threading
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from ...runtime.errors import InputError, require_known_version
from ..strategy_settings import StrategySettings
from .memory import FORMAT_VERSION, Memory, Pattern
from .memory_store import read_memory

_PATTERNS = TypeAdapter(list[Pattern])


class LazyMemory:
    """Holds `memory`, or reads the store at first need. The store must then have the fingerprint `expected`, if any."""

    def __init__(self, memory: Memory | None = None, expected: str | None = None) -> None:
        self._memory, self.expected = memory, expected
        self._lock = threading.Lock()

    @property
    def memory(self) -> Memory:
        with self._lock:
            if self._memory is None:
                found = read_memory()
                if self.expected not in (None, found.fingerprint):
                    raise InputError(
                        f"The program wants the memory {self.expected}, and the one stored here is "
                        f"{found.fingerprint}. Set memory=true to use this one, or memory=false for none."
                    )
                self._memory = found
            return self._memory

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyMemory, (self.memory,)


def check_memory(name: str, value: Any) -> LazyMemory:
    if isinstance(value, bool):
        return LazyMemory(None if value else Memory())
    if isinstance(value, Memory):
        return LazyMemory(value)
    if isinstance(value, dict):
        return LazyMemory(unpacked(value))
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{16}", value):
        return LazyMemory(expected=value)
    raise InputError(f"{name} must be true or false; got {value!r}.")


def packed(memory: Memory) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, "patterns": _PATTERNS.dump_python(list(memory.patterns), mode="json")}


def unpacked(data: Any) -> Memory:
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int):
        require_known_version("The program's memory", version, FORMAT_VERSION)
    try:
        return Memory(_PATTERNS.validate_python(data.get("patterns") if version == FORMAT_VERSION else None))
    except ValidationError:
        raise InputError("The program's memory is damaged. Correct it, or save the program again.") from None


class MemorySettings(StrategySettings):
    """As plain data, such as a run's parameters, the memory is its fingerprint, or false if it holds no pattern."""

    @property
    def memory(self) -> Memory:
        held: LazyMemory = self.values["memory"]
        return held.memory

    def as_data(self) -> dict[str, Any]:
        return super().as_data() | {"memory": bool(self.memory.patterns) and self.memory.fingerprint}

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        state = super().dump_state(json_mode) | {"memory": packed(self.memory)}
        if "provenance" in state:  # For a program file, it carries the patterns too.
            state["provenance"] = {key: value for key, value in self.provenance.items() if key != "memory"}
        return state

    def load_state(self, state: dict[str, Any]) -> None:
        is_same = isinstance(state.get("memory"), str) and state["memory"] == self.memory.fingerprint
        super().load_state(state | ({"memory": self.memory} if is_same else {}))
