"""`reflectune serve`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from typer import Argument, Option

from ...runtime.user_code import reference_in
from ...serving.limits import MAX_QUEUE, MAX_REQUEST_BYTES, TOKEN_VARIABLE
from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import LOGGING, WORKERS, ProgramOptions
from ..render.terminal import label_of, print_json, say


@Command(
    "serve",
    ["serve program.json --port 8000", "serve program.json --gate my.py:fits --max-usd 5"],
    without=[*WORKERS, "dry_run", *LOGGING],
    helps={"concurrency": "How many questions are solved at once."},
)
def serve(
    *,
    program: Annotated[
        str, Argument(metavar="NAME|FILE", help="A program's file or name, models:/NAME@ALIAS, or FILE.py:NAME.")
    ],
    host: Annotated[
        str, Option(metavar="ADDRESS", help=f"Where to listen. Beyond loopback, {TOKEN_VARIABLE} must be set.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes any that is free.")] = 8000,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The model's name for clients; by default the file's.")
    ] = None,
    max_queue: Annotated[int, Option(metavar="N", help="How many questions may wait their turn.")] = MAX_QUEUE,
    max_request_bytes: Annotated[int, Option(metavar="N", help="The largest request body.")] = MAX_REQUEST_BYTES,
    settings: ProgramOptions,
    run: Invocation,
) -> None:
    """Offer a program as an OpenAI-compatible chat endpoint."""
    from ...modules.files.sources import short_name
    from ...runtime.progress import notify
    from ...serving.app import create_app
    from ...serving.listening import listen, serve
    from ...serving.solver import require_servable

    chosen = settings.choice(program).build()
    require_servable(chosen)
    token = os.getenv(TOKEN_VARIABLE) or None
    reference = reference_in(program)
    name = (reference.name if reference else short_name(program)) if name is None else name

    def announce(url: str) -> None:
        if run.as_json:
            print_json({"url": url, "model": name, "needs_token": token is not None})
        else:
            lms = [chosen.active_lm(), *(each.opened() for each in chosen.layer_models().values())]
            models = ", ".join(dict.fromkeys(lm.model for lm in lms))
            say(f"Serving {label_of(chosen)} on {models} as the model {name!r} at {url}")
        sys.stdout.flush()
        reminder = f"Clients must send {TOKEN_VARIABLE} as their API key. " if token else ""
        notify(f"{reminder}Press Ctrl-C to stop.")

    limits = {"concurrency": run.options.concurrency, "max_queue": max_queue, "max_request_bytes": max_request_bytes}
    try:
        # The signal passes through `running`, which leaves the account open: a restart must not renew the budget.
        with listen(host, port, token is not None) as listener, run.running(run.models(), chosen), _logging_requests():
            serve(create_app(chosen, name=name, token=token, **limits), listener, announce)
    except KeyboardInterrupt:
        if run.bill is not None and not run.as_json:
            run.print_footer(run.paid)


@contextmanager
def _logging_requests() -> Iterator[None]:
    log, handler = logging.getLogger("reflectune.serving"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
