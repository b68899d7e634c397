"""Just enough of the Hugging Face Hub, on loopback, to upload repos and download them again."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.created, self.commits, self.blobs, self.requests = {}, {}, {}, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def revision(self, repo, name="main"):
        commits = self.commits.get(repo, {})
        return next(reversed(commits), None) if name == "main" else name if name in commits else None

    def files(self, repo, name="main"):
        return self.commits.get(repo, {}).get(self.revision(repo, name), {})


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_PUT(self):
        self.server.blobs[self.path.rpartition("/")[2]] = self._body()
        self._send({})

    def do_POST(self):
        hub, path, body = self.server, urlsplit(self.path).path, self._body()
        hub.requests.append(path)
        if path == "/api/validate-yaml" and b"license: no-such-licence" in body:
            return self._send({"errors": [{"message": '"license" must be a known licence'}]}, 400)
        if path == "/api/repos/create":
            asked = json.loads(body)
            if asked["organization"] == "unpaid":
                return self._send({"error": "Payment required"}, 402)
            repo = f"{asked['organization']}/{asked['name']}"
            hub.created.setdefault(repo, asked)
            return self._send({"url": f"{hub.url}/{'spaces/' * (asked.get('type') == 'space')}{repo}"})
        if "/preupload/" in path:
            modes = [
                (file["path"], "lfs" if file["path"].endswith(".safetensors") else "regular")
                for file in json.loads(body)["files"]
            ]
            return self._send(
                {"files": [{"path": name, "uploadMode": mode, "shouldIgnore": False} for name, mode in modes]}
            )
        if path.endswith("/objects/batch"):
            objects = json.loads(body)["objects"]
            return self._send(
                {
                    "objects": [
                        item | {"actions": {"upload": {"href": f"{hub.url}/lfs/{item['oid']}"}}} for item in objects
                    ]
                }
            )
        if match := re.fullmatch(r"/api/\w+/(.+)/commit/.+", path):
            files, commit = dict(hub.files(match[1])), hashlib.sha1(body).hexdigest()
            for line in map(json.loads, body.splitlines()):
                value = line["value"]
                if line["key"] == "deletedFile":
                    del files[value["path"]]
                if line["key"] in ("file", "lfsFile"):
                    files[value["path"]] = (
                        hub.blobs[value["oid"]] if "oid" in value else base64.b64decode(value["content"])
                    )
            hub.commits.setdefault(match[1], {})[commit] = files
            return self._send({"commitOid": commit, "commitUrl": f"{hub.url}/{match[1]}/commit/{commit}"})
        return self._send({})

    def do_GET(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        if match := re.fullmatch(r"/(.+?/.+?)/resolve/(.+?)/(.+)", path):
            commit, data = hub.revision(match[1], match[2]), hub.files(match[1], match[2]).get(match[3])
            if commit and data is not None:
                return self._send(data, ETag=f'"{hashlib.sha1(data).hexdigest()}"', X_Repo_Commit=commit)
            if commit:
                return self._send({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
        elif (match := re.fullmatch(r"/api/\w+/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+)(/.*)?)?", path)) and match[
            1
        ] in hub.created:
            name = match[3] or "main"
            files = hub.files(match[1], name)
            if match[2] == "tree":
                listed = {} if match[4] else files
                return self._send(
                    [{"type": "file", "path": file, "size": len(data), "oid": "0"} for file, data in listed.items()]
                )
            return self._send(
                {
                    "id": match[1],
                    "sha": hub.revision(match[1], name),
                    "siblings": [{"rfilename": file} for file in files],
                }
            )
        return self._send({}, 404, X_Error_Code="RepoNotFound")

    do_HEAD = do_GET
