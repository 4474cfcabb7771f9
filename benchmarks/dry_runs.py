"""A SIMULATION: a dry run's typical cost beside what the same command then pays.

    python benchmarks/dry_runs.py RECORDING.jsonl [MORE.jsonl] [--commands evaluate,sweep,quick,standard]

A recording's rows have a `question`, its `answer`, sampled `responses` and their `completion_tokens`. The file's stem
is the model's name. A loopback server answers each call about a question with one of its samples, drawn at random, and
bills that sample's length. So replies are as long, and as often right, as the recorded model's. Exemplars and
reflections change nothing, and a prompt has a token for every four characters.

Each command is estimated twice: cold, with an empty ledger, and after `evaluate --limit 20` has stored some replies.
Every run has a seed of its own, so none reuses another's calls.
"""

import argparse
import contextlib
import io
import json
import os
import random
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from reflectune import cli
from reflectune.signatures.reflection import YOUR_TURN
from reflectune.tracking.runs import in_memory

COMMANDS = {
    "evaluate": "evaluate --limit 100",
    "sweep": "sweep --limit 60 --program maps,resample --depth 0..3",
    "quick": "compile --effort quick",
    "standard": "compile --effort standard",
}
PRICE = "0.40,1.60"
# Where only a final answer was recorded, this much of the reply is shown, and the rest is thinking.
MOST_VISIBLE_TOKENS = 400


class RecordedModel:
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self._rows = sorted(rows, key=lambda row: -len(row["question"]))
        self._repeats: Counter[str] = Counter()

    def completion(self, request: dict[str, Any]) -> dict[str, Any]:
        texts = [message["content"] for message in request["messages"]]
        prompt = "\n".join(texts)
        row = next(row for row in self._rows if row["question"].strip() in texts[-1])
        self._repeats[prompt] += 1
        drawn = random.Random(f"{prompt}{self._repeats[prompt]}").randrange(len(row["responses"]))
        response, tokens = row["responses"][drawn] or "", row["completion_tokens"][drawn]
        visible = max(4 * min(tokens, MOST_VISIBLE_TOKENS), len(response))
        ending = YOUR_TURN if YOUR_TURN in texts[0] else response  # The meta-prompter must not answer.
        text = _prose(visible - len(ending)) + ending
        choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": tokens}
        return {"id": "1", "model": request["model"], "choices": [choice], "usage": usage}


def _prose(characters: int) -> str:
    sentence = f"Take step {''.join(random.choices('abcdefgh', k=4))} with care, and see what it is that we need.\n"
    return sentence * (characters // len(sentence))


@contextlib.contextmanager
def serving(model: RecordedModel) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version, wbufsize = "HTTP/1.1", -1

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps(model.completion(request)).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def run(*arguments: str) -> dict[str, Any]:
    sys.argv = ["reflectune", *arguments, "--json"]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        try:
            cli.main()
        except SystemExit as end:
            if end.code:
                raise SystemExit(err.getvalue()) from None
    return dict(json.loads(out.getvalue()))


def measure(recording: Path, names: list[str]) -> None:
    rows = [json.loads(line) for line in recording.read_text(encoding="utf-8").splitlines()]
    random.Random(0).shuffle(rows)
    with tempfile.TemporaryDirectory() as home, contextlib.chdir(home), serving(RecordedModel(rows)) as url:
        os.environ["REFLECTUNE_HOME"] = home
        problems = (json.dumps({"question": row["question"], "answer": row["answer"]}) for row in rows)
        Path("problems.jsonl").write_text("\n".join(problems), encoding="utf-8")
        shared = ["--data", "problems.jsonl", "--lm", f"openai/{recording.stem}", "--api-base", url, "--price", PRICE]
        commands = {
            name: [*COMMANDS[name].split(), *shared, "--seed", str(seed)] for seed, name in enumerate(names, start=1)
        }
        cold = {name: run(*command, "--dry-run") for name, command in commands.items()}
        run("evaluate", "--limit", "20", *shared)
        stored = {name: run(*command, "--dry-run") for name, command in commands.items()}
        for name, command in commands.items():
            done = run(*command)
            paid, estimates = done["paid_usd"], (cold[name], stored[name])
            ratios = " | ".join(f"{each['typical']['usd'] / paid:.2f}" for each in estimates)
            most = " and ".join(f"{each['high']['usd'] / paid:.1f}" for each in estimates)
            calls = stored[name]["typical"]["calls"] / done["paid_calls"]
            label = f"{recording.parent.name}/{recording.stem}"
            print(f"| {label} | {name} | ${paid:.2f} | {ratios} | {calls:.2f} | {most} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("recordings", nargs="+", type=Path)
    parser.add_argument("--commands", default=",".join(COMMANDS))
    arguments = parser.parse_args()
    print("Simulation. Each ratio is the estimate over what was paid; the target is 0.5 to 2.\n")
    print("| Recording | Command | Paid | Typical, cold | Typical, stored | Calls | Most, cold and stored |")
    print("|---|---|---|---|---|---|---|")
    with in_memory():
        for recording in arguments.recordings:
            measure(recording.resolve(), arguments.commands.split(","))


if __name__ == "__main__":
    main()
