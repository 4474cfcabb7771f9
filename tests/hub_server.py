"""As much of the Hugging Face hub's HTTP interface as `datasets` needs, on loopback, over a folder."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

COMMIT = "1" * 40
_ROUTE = re.compile(r"(?:/api)?/datasets/([^/]+/[^/]+)(?:/(resolve|revision|tree|paths-info)/[^/]+/?(.*))?")


class HubServer:
    """A repository in `tokens` is gated: anyone may list it and read its card, but its data needs that token."""

    def __init__(self, root):
        self.root, self.tokens, self.is_down = root, {}, False
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                status, headers, content = owner._respond(self.path, self.headers.get("Authorization"), form)
                self.send_response(status)
                for name, value in {**headers, "X-Repo-Commit": COMMIT, "Content-Length": len(content)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

            do_HEAD = do_POST = do_GET

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def publish(self, repo, **configs):
        """Each configuration maps its splits to rows, or to a `datasets.Dataset`."""
        card = []
        for config, splits in configs.items():
            (self.root / repo / config).mkdir(parents=True)
            files = [{"split": split, "path": f"{config}/{split}.parquet"} for split in splits]
            for file, rows in zip(files, splits.values(), strict=True):
                table = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows.data.table
                pq.write_table(table, self.root / repo / file["path"])
            card.append({"config_name": config, "data_files": files})
        (self.root / repo / "README.md").write_text(f"---\nconfigs: {json.dumps(card)}\n---\n")

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _respond(self, target, authorization, form):
        if self.is_down:
            return 502, {}, b""
        url = urlsplit(target)
        if not (route := _ROUTE.fullmatch(unquote(url.path))):
            return 404, {}, b""
        repo, action, name = route.groups()
        top = self.root / repo
        if not top.is_dir():
            return 401, {"X-Error-Code": "RepoNotFound"}, b""
        path = top / (name or "")
        if action == "resolve" and name != "README.md" and repo in self.tokens:  # noqa: SIM102
            if authorization != f"Bearer {self.tokens[repo]}":
                return 403 if authorization else 401, {"X-Error-Code": "GatedRepo"}, b""
        if not path.exists():
            return 404, {"X-Error-Code": "EntryNotFound"}, b""
        if action == "resolve":
            return 200, {"ETag": f'"{hashlib.sha1(path.read_bytes()).hexdigest()}"'}, path.read_bytes()
        if action == "tree":
            is_recursive = parse_qs(url.query).get("recursive", [""])[0].lower() in ("true", "1")
            document = [_entry(top, each) for each in sorted(path.glob("**/*" if is_recursive else "*"))]
        elif action == "paths-info":
            document = [_entry(top, top / each) for each in parse_qs(form)["paths"] if (top / each).exists()]
        else:
            document = {"id": repo, "sha": COMMIT}
        return 200, {"Content-Type": "application/json"}, json.dumps(document).encode()


def _entry(top, path):
    kind = "directory" if path.is_dir() else "file"
    return {"type": kind, "path": path.relative_to(top).as_posix(), "size": path.stat().st_size, "oid": COMMIT}
