"""The one rule for writing a user's file: no input is lost, and no result gives way to a less complete one."""

import glob
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .completeness import FINISHED, completeness_of_file, provenance_in, record_partial
from .environment import state_folder
from .errors import InputError, ReflectuneError
from .files import replacing
from .progress import notify

PathName = str | os.PathLike[str]


class Output:
    """The file that a result is meant for. Making one checks the place, so make it before anything is spent.

    Args:
        inputs: Files that the work reads. None of them is ever replaced or removed.
        source: The program that a compile starts from. It may be `path` itself, and then only a finished result
            replaces it, because a resumed compile must find it unchanged.
        holds_program: Whether the result is a program, which replaces no other kind of file.
        example: A file's name to suggest if `path` is a folder.

    Attributes:
        saved_as: Where the result went, once it is written.
    """

    def __init__(
        self,
        path: PathName,
        inputs: Iterable[PathName | None] = (),
        *,
        source: PathName | None = None,
        holds_program: bool = False,
        example: str = "program.json",
    ) -> None:
        self.path = Path(path).expanduser()
        self.inputs = [Path(each).expanduser() for each in inputs if each is not None]
        self._sources = [] if source is None else [Path(source).expanduser()]
        self._holds_program, self._example = holds_program, example
        self._draft: Path | None = None
        self._named_after = self.path
        self.saved_as: Path | None = None
        self._require_writable()

    def __fspath__(self) -> str:
        return str(self.path)

    def write(self, content: bytes, completeness: float = FINISHED) -> Path:
        """Save a result, and return where it went: `path`, or NAME.partial.EXT if `path` holds a more complete one."""
        place = self._put(content, completeness)
        self._draft, self.saved_as = None, place
        if place != self.path:
            notify(f"This result is partial, so {self.path} stays as it is and the result is saved as {place}.")
        return place

    def write_draft(self, content: bytes, completeness: float) -> None:
        """Save a result so far, in case the work is interrupted. The next `write` replaces or removes it."""
        self._draft = self._put(content, completeness)

    def spare_source(self) -> None:
        """If `path` is the program that the compile started from, leave it, and write to NAME.new.EXT."""
        if not _is_among(self.path, self._sources):
            return
        self.inputs += self._sources
        for place in self._names_beside("new"):
            is_program = not place.is_symlink() and place.is_file() and provenance_in(place) is not None
            if not os.path.lexists(place) or (is_program and not _is_among(place, self.inputs)):
                self._named_after, self.path = self.path, place
                return

    def require_replaced(self) -> None:
        """Fail if the result went beside `path`, or a script would go on to read the old result as the new."""
        if self.saved_as not in (None, self.path):
            raise ReflectuneError(
                f"{self.path} still holds the earlier result, because this one is partial. Run the work again to "
                f"try the rest. If the same errors come back, rename {self.saved_as} to accept it as it is."
            )

    def files_beside(self) -> list[Path]:
        """The files that have the name of a partial result for `path`."""
        path = self._named_after
        named = re.compile(rf"{re.escape(path.stem)}\.partial(-\d+)?{re.escape(path.suffix)}")
        found = path.parent.glob(f"{glob.escape(path.stem)}.partial*")
        return sorted(each for each in found if named.fullmatch(each.name))

    def _require_writable(self) -> None:
        path = self.path
        folder = Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file, such as {path / self._example}.")
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a device or a pipe, which cannot be replaced. Name an ordinary file.")
        if _is_among(path, self.inputs):
            raise InputError(f"{path} is one of this command's inputs, and would be overwritten. Name another file.")
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: the folder {folder} does not exist. Create it first.")
        if not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write {path}: the folder {folder} is read-only. Choose another.")
        if self._holds_program and not _is_vacant(path) and provenance_in(path) is None:
            raise InputError(
                f"{path} exists and is not a Reflectune program, so it will not be replaced. Name another file, or "
                "remove this one first."
            )

    def _put(self, content: bytes, completeness: float) -> Path:
        self._require_writable()  # The work may have taken hours.
        place = self.path if self._may_take_path(completeness) else self._place_beside(completeness)
        copy = self._keep_if_program(place, unless=content)
        try:
            with replacing(place, like=self._named_after) as file:
                file.write(content)
        except OSError as error:
            raise ReflectuneError(
                f"Cannot write {place}: {error.strerror or error}. Close it if it is open elsewhere, or name another "
                "file. Paid calls are in the ledger, so running the work again repeats none."
            ) from None
        if copy and place == self.path:
            notify(f"Replaced the program in {place}. The old one is kept as {copy}.")
        elif copy:
            notify(f"Replaced {place}, an earlier partial result. It is kept as {copy}.")
        if completeness < FINISHED and not self._holds_program:
            record_partial(place, completeness)
        if place == self.path:
            self._remove_earlier_partials(completeness)
        return place

    def _may_take_path(self, completeness: float) -> bool:
        if completeness == FINISHED or _is_vacant(self.path):
            return True
        return not _is_among(self.path, self._sources) and completeness >= completeness_of_file(self.path)

    def _names_beside(self, mark: str) -> Iterator[Path]:
        """NAME.MARK.EXT, NAME.MARK-2.EXT and so on."""
        path, marks = self._named_after, itertools.chain([mark], (f"{mark}-{number}" for number in itertools.count(2)))
        return (path.with_name(f"{path.stem}.{each}{path.suffix}") for each in marks)

    def _place_beside(self, completeness: float) -> Path:
        places = self._names_beside("partial")
        return next(each for each in places if not os.path.lexists(each) or self._gives_way(each, completeness))

    def _gives_way(self, path: Path, completeness: float) -> bool:
        """Whether `path` is an earlier partial result, and no more complete than the new one."""
        if path.is_symlink() or not path.is_file() or _is_among(path, [self.path, *self.inputs, *self._sources]):
            return False
        held = completeness_of_file(path)
        return held < FINISHED and (held <= completeness or path == self._draft)

    def _remove_earlier_partials(self, completeness: float) -> None:
        """Left beside a newer result, one of these would look like the latest work."""
        for path in [each for each in self.files_beside() if self._gives_way(each, completeness)]:
            copy = self._keep_if_program(path)
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                notify(f"{path} is an earlier partial result, and could not be removed: {error.strerror}. Delete it.")
                continue
            if path != self._draft:
                notify(f"Removed {path}, an earlier partial result." + (f" It is kept as {copy}." if copy else ""))

    def _keep_if_program(self, path: Path, unless: bytes | None = None) -> Path | None:
        """Copy the program in `path` to the state folder, unless it has that content, and return the copy's path."""
        if path == self._draft or provenance_in(path) is None:
            return None
        content = path.read_bytes()
        if content == unless:
            return None
        copy = state_folder() / "replaced" / f"{path.stem[:50]}-{hashlib.sha256(content).hexdigest()[:12]}.json"
        try:
            copy.parent.mkdir(exist_ok=True)
            with replacing(copy, like=path) as file:
                file.write(content)
        except OSError as error:
            raise ReflectuneError(
                f"Cannot keep a copy of {path} in {copy.parent}, so it stays as it is: {error.strerror or error}. "
                "Set REFLECTUNE_HOME to a writable folder, or name another file."
            ) from None
        return copy


def _is_vacant(path: Path) -> bool:
    """An empty file, such as `mktemp` makes, holds nothing to lose."""
    return not path.exists() or path.stat().st_size == 0


def _is_among(path: Path, files: Iterable[Path]) -> bool:
    return path.exists() and any(each.exists() and path.samefile(each) for each in files)
