"""How fast the embedded engine can be expected to run here."""

import os
import re
import sys
from pathlib import Path

_CORES_THAT_MAKE_UP_FOR_IT = 6


def is_slow_cpu() -> bool:
    """Few cores, and no 8-bit dot-product instructions, without which OpenVINO multiplies in floating point.

    Only Linux is asked; elsewhere the answer is no.
    """
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) >= _CORES_THAT_MAKE_UP_FOR_IT:
        return False
    try:
        return not re.search(r"vnni|asimddp", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    except OSError:
        return False
