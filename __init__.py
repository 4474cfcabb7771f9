"""Reflectune compiles math-reasoning programs for your model. Its names load on first use."""

import lazy_loader

from .modules.files import sources as _sources
from .runtime.environment import turn_off_telemetry


def _read_registered(uri: str) -> _sources.ProgramText:
    from .tracking.registry import read_registered

    return read_registered(uri)


turn_off_telemetry()
_sources.READERS[_sources.REGISTRY_PREFIX] = _read_registered

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
