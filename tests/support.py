"""A scripted chat-completions server on loopback, and problems that it knows."""

import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import ClassVar

import dspy

from reflectune import LM
from reflectune.data.sources import DataChoice

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests" / "fixtures"

# The roles that give no answer: how their instructions open, and a reply that lets the work go on.
CRITICS = {
    "teacher": ("You are a math teacher", "Critique: A carry is lost.\nVerdict: incorrect"),
    "critic": ("Criticise this attempt", "A carry is lost."),
    "adviser": ("Turn the critique", "Keep the carry."),
    "code_critic": ("Review a Python program", "Critique: A carry is lost.\nOmissions: None\nVerdict: revise"),
    "researcher": ("You are the Researcher", "Add the two numbers."),
    "splitter": ("Group the numbered sentences", "1"),
    "reviewer": ("Check every step", "Wrong step 1: Adding with the carry."),
    "decider": ("Decide between an original", "Replace."),
}


@dataclass
class Cut:
    """A reply that ran out of tokens."""

    text: str
    finish_reason: str = "length"


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    code: str | None = None


@dataclass
class Raw:
    """Any body at all: text as it is, and anything else as JSON. `missing` bytes are promised and never sent."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Retry-After": "0"})
    missing: int = 0


@dataclass
class Drop:
    """No reply: the connection is closed, `after` this many seconds of silence."""

    after: float = 0


def completion(content, finish_reason="stop", usage=None, **message):
    """A chat completion with any fields in its message, such as `reasoning_content` or `refusal`."""
    message = {"role": "assistant", "content": content, **message}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    usage = usage or {"prompt_tokens": 10, "completion_tokens": 5}
    return Raw({"id": "scripted", "model": "scripted", "choices": [choice], "usage": usage})


@dataclass
class Asked:
    """One request, as the server saw it."""

    body: dict
    key: str

    @property
    def system(self):
        return self.body["messages"][0]["content"]

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def text(self):
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def exemplars(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])

    @property
    def temperature(self):
        return self.body.get("temperature")

    @property
    def role(self):
        if "with the code alone" in self.system:
            return "programmer"
        if role := next((role for role, (opening, _) in CRITICS.items() if self.system.startswith(opening)), None):
            return role
        if "adapt instructions" in self.system or "one-sentence prompt" in self.system:
            return "meta_prompter"
        if "using your reflection" in self.system:
            return "answerer"
        if "earlier answers" in self.system:
            return "reflector"
        return "sample" if self.temperature else "solver"

    @property
    def number(self):
        """Which of `sums` is being asked."""
        return int(re.search(r"What is (\d+) \+ 1000\?", self.user)[1])

    @property
    def gold(self):
        return self.number + 1000


def sums(start, stop):
    return [
        dspy.Example(question=f"What is {n} + 1000?", answer=str(n + 1000)).with_inputs("question")
        for n in range(start, stop)
    ]


def reply_as(asked, answer):
    """A well-formed reply for the role that was asked."""
    if asked.role in CRITICS:
        return CRITICS[asked.role][1]
    if asked.role == "programmer":
        return f"```python\nprint({answer})\n```"
    if asked.role == "meta_prompter":
        return "Mind the carry."
    if asked.role == "reflector" and "Reflection:" not in asked.system:
        return "I dropped a carry."
    if asked.role == "reflector":
        return f"Reflection: I dropped a carry.\nSolution: Adding again.\nAnswer: {answer}"
    return f"Adding them up.\nAnswer: {answer}"


def in_turn(*answers):
    """Gives `answers` in order, to the calls that answer."""
    remaining = iter(answers)

    def script(asked):
        gives_answer = "Answer:" in asked.system or asked.role == "programmer"
        return reply_as(asked, next(remaining) if gives_answer else None)

    return script


def learner(asked):
    """Right on even problems. On odd ones its first answers are wrong, and reflection mends them."""
    if asked.number % 2 == 0 or asked.role == "answerer" or asked.role == "reflector":
        return reply_as(asked, asked.gold)
    return reply_as(asked, asked.gold if asked.role == "sample" else 1)


class ModelServer:
    route = "/v1/chat/completions"
    ports: ClassVar[set[int]] = set()

    def __init__(self, script=learner, port=0):
        self.script = script
        self._closed = threading.Event()
        self._connections = set()
        self.requests = []
        self.pages = {}  # What a GET of each path gives.
        self.looked_up = []
        self.tokens = 0
        self._lock = threading.Lock()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                owner._connections.add(self.connection)
                try:
                    super().handle()
                finally:
                    owner._connections.discard(self.connection)

            def do_GET(self):
                owner.looked_up.append((self.path, self.headers.get("Authorization", "")))
                self.send(Raw(owner.pages[self.path]) if self.path in owner.pages else Raw({}, 404))

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                reply = owner._respond(self.path, Asked(body, self.headers.get("Authorization", "")))
                if isinstance(reply, Drop):
                    owner._closed.wait(reply.after)
                    self.close_connection = True
                    return
                self.send(reply)

            def send(self, reply):
                content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
                self.send_response(reply.status)
                length = len(content) + reply.missing
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": length,
                    **reply.headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)
                self.close_connection |= bool(reply.missing)

            def log_message(self, *args):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, request, client_address):
                pass  # Some tests kill their client in mid-call.

        self._server = Server(("127.0.0.1", port), Handler)
        self.port = self._server.server_port
        self.ports.add(self.port)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def flags(self):
        return ["--lm", "openai/scripted", "--api-base", self.url]

    @property
    def roles(self):
        return [asked.role for asked in self.requests]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._closed.set()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _respond(self, path, asked):
        self.requests.append(asked)
        try:
            reply = self.script(asked) if path == self.route else Fail(404)
        except Exception as error:
            reply = Fail(401, f"the test's script failed: {error!r}")
        if isinstance(reply, Raw | Drop):
            return reply
        if isinstance(reply, Fail):
            return Raw({"error": {"message": reply.message, "code": reply.code}}, reply.status)
        text = reply.text if isinstance(reply, Cut) else reply
        usage = {"prompt_tokens": len(asked.text.split()), "completion_tokens": len(text.split())}
        with self._lock:
            self.tokens += sum(usage.values())
        return completion(text, reply.finish_reason if isinstance(reply, Cut) else "stop", usage)


def connect(server, **options):
    return LM("openai/scripted", api_base=server.url, **options)


def write_problems(path, problems):
    path.write_text("".join(json.dumps(dict(problem)) + "\n" for problem in problems), encoding="utf-8")
    return str(path)


def with_splits(rows, train, validation):
    """Rows with a split column: so many to train, so many to validate, and the rest to test."""
    marks = ["train"] * train + ["validation"] * validation + ["test"] * len(rows)
    return [{**row, "split": mark} for row, mark in zip(rows, marks, strict=False)]


def load_splits(source, sizes, **settings):
    """The splits of a compile. `settings` are those of `load_problems`, and of `DataChoice.splits`."""
    own = {"rows", "limit", "val_data", "test_data", "tuned_on"} & settings.keys()
    choices = {name: settings.pop(name) for name in own}
    return DataChoice(source, **settings).splits(sizes, **choices)
