"""A stand-in for the parts of the Hugging Face Hub's HTTP API that reading a data set uses. It serves a folder."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

NAME, PAGE = "crawl/web", 2


class Hub(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.requests, self.endpoint = folder, [], f"http://127.0.0.1:{self.server_port}"

    def entry(self, path):
        name = path.relative_to(self.folder).as_posix()
        if path.is_dir():
            return {"type": "directory", "path": name, "oid": "0" * 40, "size": 0}
        content = path.read_bytes()
        return {"type": "file", "path": name, "oid": hashlib.sha1(content).hexdigest(), "size": len(content)}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, url = self.server, urlsplit(self.path)
        hub.requests.append(url.path)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path.startswith("/cdn/"):
            content = (hub.folder / unquote(url.path[5:])).read_bytes()
            if not (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
                return self.reply(200, content)
            return self.reply(206, content[int(span[1]) : int(span[2]) + 1])
        if not (match := re.fullmatch(rf"(?:/api)?/datasets/{NAME}(?:/([\w-]+)/([^/]+)/?(.*))?", url.path)):
            return self.reply(404, {}, {"X-Error-Code": "RepoNotFound"})
        action, revision, path = match[1], match[2], hub.folder / unquote(match[3] or "")
        if revision not in (None, "main", "v1"):
            return self.reply(404, {}, {"X-Error-Code": "RevisionNotFound"})
        if action == "paths-info":
            names = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["paths"]
            return self.reply(200, [hub.entry(hub.folder / name) for name in names if (hub.folder / name).exists()])
        if action == "tree" and path.is_dir():
            found = sorted(path.rglob("*") if query["recursive"].lower() == "true" else path.iterdir())
            stop = int(query.get("cursor", 0)) + PAGE
            more = f'<{hub.endpoint}{url.path}?recursive={query["recursive"]}&cursor={stop}>; rel="next"'
            return self.reply(
                200, list(map(hub.entry, found[stop - PAGE : stop])), {"Link": more} if found[stop:] else {}
            )
        if action == "resolve" and path.is_file():
            return self.reply(302, b"", {"Location": f"{hub.endpoint}/cdn/{quote(unquote(match[3]))}"})
        if action in (None, "revision"):
            return self.reply(200, {"id": NAME})
        return self.reply(404, {}, {"X-Error-Code": "EntryNotFound"})

    def do_POST(self):
        self.do_GET()

    def reply(self, status, content, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
