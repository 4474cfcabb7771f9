"""The files that bubblewrap shows a program: this interpreter, its standard library and three packages.

Each is mounted singly, at a fixed path. Mounting a prefix or an entry of `sys.path` could show a whole project, and
keeping the host's paths would put the user's name into error messages.
"""

import importlib
import importlib.util
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from .base import SandboxError

PYTHON = "/python/bin/python"
GUEST = "/python/guest.py"

_SHARED, _STANDARD, _COMPILED, _PACKAGES = "/python/lib", "/python/standard", "/python/compiled", "/python/packages"
_PACKAGE_NAMES = ("mpmath", "numpy", "sympy")
# The compiled modules that bring in shared libraries of their own. Asking ldd about every module takes seconds.
_LINKING = {"_bz2", "_ctypes", "_decimal", "_hashlib", "_lzma", "_uuid", "math", "pyexpat", "zlib"}
_LINKING |= {"_multiarray_umath", "_umath_linalg"}
_LINKED = re.compile(r"^\t(?:(\S+) => )?(/.*) \(0x[0-9a-f]+\)$", re.MULTILINE)

ENVIRONMENT = {
    "PYTHONHOME": "/python",
    "PYTHONPATH": f"{_STANDARD}:{_COMPILED}:{_PACKAGES}",
    "LD_LIBRARY_PATH": _SHARED,
    "LD_ORIGIN_PATH": str(Path(PYTHON).parent),  # The loader would look this up in /proc.
}


def mount_options() -> list[str]:
    interpreter = Path(sys.executable).resolve()
    standard = Path(sysconfig.get_path("stdlib"))
    packages = {name: _folder_of(name) for name in _PACKAGE_NAMES}
    mounts = {PYTHON: interpreter, GUEST: Path(__file__).with_name("guest.py"), _STANDARD: standard}
    mounts |= {f"{_PACKAGES}/{name}": folder for name, folder in packages.items()}
    modules = list(packages["numpy"].glob("*/*.so"))
    for folder in map(Path, sys.path):
        if folder.name == "lib-dynload" and folder.is_dir():
            mounts[_COMPILED] = folder
            modules += folder.glob("*.so")
    mounts |= _shared_libraries([interpreter, *(each for each in modules if each.name.partition(".")[0] in _LINKING)])
    options = [word for inside, outside in mounts.items() for word in ("--ro-bind", str(outside), inside)]
    # Packages that were installed without a virtual environment lie within the standard library.
    for name in ("site-packages", "dist-packages"):
        if (standard / name).is_dir() and not (standard / name).is_symlink():
            options += ["--tmpfs", f"{_STANDARD}/{name}", "--remount-ro", f"{_STANDARD}/{name}"]
    return [*options, "--remount-ro", "/"]


def _folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SandboxError(f"The {package} package is missing.")
    if spec.cached and not Path(spec.cached).exists():
        importlib.import_module(package)  # The sandbox cannot store bytecode, so it would compile this in every run.
    return Path(spec.origin).parent


def _shared_libraries(binaries: list[Path]) -> dict[str, Path]:
    try:
        listing = subprocess.run(["ldd", *binaries], capture_output=True, stdin=subprocess.DEVNULL).stdout
    except OSError as error:
        raise SandboxError(f"ldd, which lists the interpreter's libraries, did not run: {error.strerror}.") from None
    mounts: dict[str, Path] = {}
    for name, path in _LINKED.findall(os.fsdecode(listing)):
        mounts.setdefault(f"{_SHARED}/{Path(name or path).name}", Path(path))
        if Path(path).name.startswith("ld-"):  # The kernel looks for the loader where the interpreter says it is.
            mounts[name if name.startswith("/") else path] = Path(path)
    return mounts
