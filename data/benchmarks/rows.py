"""A benchmark's rows, checked against the columns that its publisher documents."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from ...runtime.errors import InputError
from ..filters import slug

Text = Annotated[str, StringConstraints(min_length=1)]


class Row(NamedTuple):
    place: str
    fields: Mapping[str, Any]


class Reading(NamedTuple):
    """Which published split is being read, under which seed, and from which folder if not from the hub."""

    split: str
    seed: int
    folder: Path | None


class Record(BaseModel):
    """A row's columns, named in lower case with underscores."""

    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True)


R = TypeVar("R", bound=Record)


def records(rows: Iterable[Row], layout: type[R]) -> Iterator[R]:
    for row in rows:
        try:
            yield layout.model_validate({slug(name).replace("-", "_"): value for name, value in row.fields.items()})
        except ValidationError as error:
            fault = error.errors()[0]
            column = ".".join(map(str, fault["loc"]))
            cause = (
                f"there is no {column!r} (columns: {', '.join(row.fields)[:200]})"
                if fault["type"] == "missing"
                else f"{column!r} is not as published ({fault['msg']})"
            )
            raise InputError(
                f"{row.place}: {cause}. Use this set's own files, unchanged, or pass a file of yours as --data."
            ) from None
