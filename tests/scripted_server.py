"""A loopback server that speaks OpenAI's chat API, knows a small table, and can misbehave."""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KNOWLEDGE = {
    "car": ["wheels", "windows", "doors", "metal", "headlights"],
    "bus": ["wheels", "windows", "doors", "metal", "a long roof"],
    "cat": ["legs", "fur", "eyes", "a tail", "whiskers"],
    "bird": ["legs", "wings", "eyes", "a tail", "a beak"],
    "truck": ["wheels", "windows", "doors", "metal", "a cargo box"],
    "horse": ["legs", "fur", "eyes", "a tail", "hooves"],
    "bicycle": ["wheels", "metal", "spokes"],
}


def completion(content, finish="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return 200, json.dumps({"choices": [{"index": 0, "finish_reason": finish, "message": message}]})


def answer(kind, question):
    if kind == "inversion_list":
        names, attribute = map(
            json.loads, re.match(r"Classes: (.*)\. Attribute: (.*)\. Have", question).groups()
        )
        return {"classes": [name for name in names if attribute in KNOWLEDGE.get(name, ())]}
    named = [KNOWLEDGE[word] for word in re.findall(r"\w+", question.lower()) if word in KNOWLEDGE]
    named += [[], []]
    if kind == "parts":
        return {"attributes": named[0]}
    if kind == "shared":
        return {"attributes": [text for text in named[0] if text in named[1]]}
    if kind == "discriminative":
        return {"attributes": [text for text in named[1] if text not in named[0]]}
    return {
        "description": f"a thing with {', '.join(named[0])}" if kind == "description" else "thing"
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        kind = request["response_format"]["json_schema"]["name"]
        question = request["messages"][0]["content"].split("Answer for:\n")[1].split("\n\nReply")[0]
        with server.lock:
            server.requests.append(request | {"kind": kind, "question": question})
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
            fault = server.faults.pop(0) if server.faults else None
        time.sleep(fault if isinstance(fault, float) else server.delay)
        reply = server.alter(kind, answer(kind, question))
        status, body = fault if isinstance(fault, tuple) else completion(json.dumps(reply))
        with server.lock:
            server.busy -= 1
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--backend", "openai", "--base-url", self.url]
        self.lock, self.requests = threading.Lock(), []
        self.headers = []
        self.faults = []  # for the next requests: (status, body), or seconds to stall
        self.alter = lambda kind, reply: reply
        self.delay = self.busy = self.most_busy = 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        pass  # a client that timed out or was killed has hung up
