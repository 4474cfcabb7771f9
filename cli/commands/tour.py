"""`reflectune tour`."""

from pathlib import Path

from ...runtime.errors import InputError
from ..options.declaration import Command
from ..render.terminal import say, say_wrapped
from .report import report
from .sweep import sweep

_REPORT = "tour.html"
_PROGRAM = "--program resample --gate scorer --vary gate.samples=0 --vary recalculate=true"
_INTRODUCTION = (
    "This tour scores a program that tries again whenever it doubts its answer. Its depth is how many retries it may "
    "make. Do they pay, and how many are worth their cost?\n"
    "No model runs. The tour replays answers that SmolLM2-1.7B really gave to generated word problems. They are now "
    "in {}, where you can read them."
)


@Command("tour", ["tour"])
def tour() -> None:
    """See a sweep of depths and its report. Replays recorded answers, so it needs no model."""
    from ...modules.replay.recording import recording_at
    from ...modules.shipped import RECORDING
    from ...runtime.outputs import Output

    samples, content = Path(RECORDING.name), RECORDING.read_bytes()
    if samples.is_file() and samples.read_bytes() != content:
        raise InputError(f"The tour writes {samples}, and that name is taken. Run it in another folder.")
    Output(samples).write(content)
    say_wrapped(_INTRODUCTION.format(samples))
    depths = f"0..{recording_at(samples).fewest - 1}"
    steps = {
        sweep: [f"sweep --lm replay/{samples} --data {samples} --depth {depths}", _PROGRAM],
        report: [f"report latest --out {_REPORT}"],
    }
    for command, lines in steps.items():
        say("\n$ reflectune " + " \\\n    ".join(lines) + "\n")
        command(" ".join(lines).split()[1:], standalone_mode=False)
    say(f"\nOpen {_REPORT} in a browser. To tune a program on the real model, run `reflectune compile`.")
