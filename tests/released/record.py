"""Records what a release leaves in its stores, for test_stores.py. Run it once for each release, from the root:

    python -m tests.released.record NAME COMMAND...

COMMAND is that release's `foldline`, for example `old-venv/bin/foldline`. The result is tests/released/NAME.json.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.programs import free_port, running
from tests.redis_server import RedisServer
from tests.released import stores
from tests.released.provider import answer_with, forwarded
from tests.standin import Client, standing_in

SUMMARY = "The ferry timetable is kept in UTC."
FACT = "The harbour gate code is 7741-KESTREL."
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
SYSTEM, TASK = "You maintain a ferry timetable.", "Check the sailings against this chart, café stops too."


def sailings(day, rows=16):
    return "\n".join(f"{day}.{n} {n * 37 % 24}:{n * 13 % 47 + 10} {n * 7 % 9}/{day * n % 7}" for n in range(rows))


class Chat:
    path, history, fields = "/v1/chat/completions", "messages", ()

    def opening(self):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}", "detail": "low"}}
        task = [{"type": "text", "text": TASK}, image]
        return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": task}]

    def step(self, id, arguments, output):
        call = {"id": id, "type": "function", "function": {"name": "read", "arguments": json.dumps(arguments)}}
        return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": id, "content": output}]


class ChatForAUser(Chat):
    fields = (("user", "purser-17"),)


class ChatWithSpeakers(Chat):
    def opening(self):
        system, task = super().opening()
        return [system, task | {"name": "Ingrid"}, {"role": "user", "name": "Tomas", "content": "Night boats too."}]

    def step(self, id, arguments, output):
        call, result = super().step(id, arguments, output)
        return [call | {"name": "planner"}, result]


class Messages:
    path, history, fields = "/v1/messages", "messages", (("system", SYSTEM), ("max_tokens", 1000))

    def opening(self):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
        return [{"role": "user", "content": [{"type": "text", "text": TASK}, image]}]

    def step(self, id, arguments, output):
        call = [{"type": "text", "text": "Next."}, {"type": "tool_use", "id": id, "name": "read", "input": arguments}]
        result = [{"type": "tool_result", "tool_use_id": id, "content": output}]
        return [{"role": "assistant", "content": call}, {"role": "user", "content": result}]


class MessagesForAUser(Messages):
    fields = (*Messages.fields, ("metadata", {"user_id": "purser-18"}))


class Responses:
    path, history, fields = "/v1/responses", "input", (("instructions", SYSTEM),)

    def opening(self):
        image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}", "detail": "low"}
        return [{"role": "user", "content": [{"type": "input_text", "text": TASK}, image]}]

    def step(self, id, arguments, output):
        call = {"type": "function_call", "call_id": id, "name": "read", "arguments": json.dumps(arguments)}
        return [call, {"type": "function_call_output", "call_id": id, "output": output}]


class Talk:
    """One conversation. It has a key of its own, so that it shares no state with another."""

    def __init__(self, client, standin, name, api, headers=()):
        self.client, self.standin, self.api, self.items = client, standin, api, api.opening()
        # Unless a model is named, a summary is bought only where it is cheap.
        self.headers = {"authorization": f"Bearer sk-{name}", "x-compaction-summary-model": "model", **dict(headers)}

    def request(self, *items):
        self.items += items
        body = {"model": "model", **dict(self.api.fields), self.api.history: self.items}
        return {"path": self.api.path, "headers": self.headers, "body": json.dumps(body)}

    def reading(self, output):
        return self.request(*self.api.step(f"call_{len(self.items)}", {"path": f"day{len(self.items)}.log"}, output))

    def send(self, request):
        sent = forwarded(self.client, self.standin, request)
        time.sleep(0.2)  # for a summary that is being written
        return sent


def folded(talk, slim=False):
    """Goes through a fold with a summary, a recall and perhaps a slimmed result. Gives the next request."""
    talk.send(talk.reading(f"{sailings(0, 8)}\n{FACT}\n{sailings(1, 8)}"))
    for day in range(2, 14):
        sent = talk.send(talk.reading(sailings(day)))
    assert SUMMARY in sent and FACT not in sent, "no fold with a summary"
    if slim:
        assert json.dumps(sailings(20, 40)) not in talk.send(talk.reading(sailings(20, 40))), "nothing was slimmed"
    question = {"role": "user", "content": "What was the harbour gate code?"}
    assert FACT in talk.send(talk.request({"role": "assistant", "content": "All checked."}, question)), "no recall"
    return talk.reading("No sailings.")


def summarised(talk):
    """Stops when a summary is written but is in no note yet. Gives a next request that asks for a fold."""
    for day in range(14):
        assert SUMMARY not in talk.send(talk.reading(sailings(day))), "it folded before its summary was seen"
        if len(talk.standin.side_calls) > 1:  # the turn itself counts as one, since it has no seed
            break
    request = talk.reading("No sailings.")
    return request | {"headers": request["headers"] | {"x-compaction-force": "true"}}


def edited(talk):
    """Stops at a fold. Gives a next request with a recent message edited, so only the fold's span record finds it."""
    for day in range(14):
        request = talk.reading(sailings(day))
        if talk.send(request) != request["body"]:
            break
    talk.items[-2] = talk.items[-2] | {"content": "(added by the client)"}
    return talk.reading("No sailings.")


def sliding(talk):
    """Slides its own window. Gives a next request that goes untouched only because of the latest `folded` record."""
    for day in range(30):
        request = talk.reading(sailings(day))
        if talk.send(request) != request["body"]:
            break
    del talk.items[2:4]
    return talk.reading(sailings(day + 1))


def paused(talk):
    """Gives a next request that is folded only because the `turn` record shows that the provider's cache expired."""
    for day in range(9):
        request = talk.reading(sailings(day))
    assert talk.send(request) == request["body"], "it folded before the pause"
    time.sleep(2)
    return talk.reading("No sailings.")


def reports_of(client):
    """By path: the totals, the list, each conversation, and its last turn, which is read from the `prompt` records."""
    reports = {}
    for path in ("/foldline/api/totals", "/foldline/api/conversations"):
        reports[path] = client.get(path).raise_for_status().json()
    del reports["/foldline/api/totals"]["until"]  # the time of asking
    for row in reports["/foldline/api/conversations"]["conversations"]:
        path = f"/foldline/api/conversations/{row['id']}"
        reports[path] = client.get(path).raise_for_status().json()
        last_turn = f"{path}/turns/{reports[path]['figures']['requests']}"
        reports[last_turn] = client.get(last_turn).raise_for_status().json()
    return reports


@contextmanager
def serving(command, standin, store):
    port = free_port()
    flags = ["serve", "--upstream", standin.url, "--port", str(port), "--store", store]
    with running([*command, *flags], port, stderr=subprocess.DEVNULL) as process:
        with Client(f"http://127.0.0.1:{port}") as client:
            yield client
        process.terminate()
        process.wait()


def record(command, standin, store, dump):
    """What is particular to this store, and the requests that go on from it, with what the release forwards."""
    with serving(command, standin, store) as client:
        apis = {
            "chat": Chat(),
            "messages": Messages(),
            "responses": Responses(),
            "user": ChatForAUser(),
            "messages_user": MessagesForAUser(),
            "speakers": ChatWithSpeakers(),
        }
        requests = {name: folded(Talk(client, standin, name, api)) for name, api in apis.items()}
        slim = {"x-compaction-intake": "slim", "x-compaction-intake-cap": "300"}
        requests["slim"] = folded(Talk(client, standin, "slim", Chat(), slim), slim=True)
        no_summary = {"x-compaction-summary-model": "none"}
        requests["edited"] = edited(Talk(client, standin, "edited", Chat(), no_summary))
        after_slide = sliding(Talk(client, standin, "sliding", Chat(), no_summary))
        pending = summarised(Talk(client, standin, "pending", Chat()))
        auto = {"x-compaction-threshold": "auto", "x-compaction-cache-lifetime": "1s"}
        after_pause = paused(Talk(client, standin, "paused", Chat(), auto))
        reports = reports_of(client)
    kept = {"time": time.time(), "contents": dump(), "reports": reports}
    with serving(command, standin, store) as client:
        turns = {name: r | {"forwarded": forwarded(client, standin, r)} for name, r in requests.items()}
        assert forwarded(client, standin, after_pause) != after_pause["body"], "the pause brought no fold"
        assert forwarded(client, standin, after_slide) == after_slide["body"], "the slide was not noticed"
    assert all(turn["forwarded"] != turn["body"] for turn in turns.values()), "a fold was lost"
    return kept, {
        "next_turns": turns,
        "pending_summary": pending | {"summary": SUMMARY},
        "after_pause": after_pause,
        "after_slide": after_slide,
    }


def main(name, *command):
    with standing_in() as standin, tempfile.TemporaryDirectory() as folder, RedisServer() as server:
        answer_with(standin, f"## Decisions\n- {SUMMARY}")
        file = f"sqlite:///{folder}/state.db"
        sqlite, requests = record(command, standin, file, lambda: stores.dump_sqlite(Path(folder)))
        redis, again = record(command, standin, server.url, lambda: stores.dump_redis(server.port))
    assert requests == again, "the two stores led to different prompts"
    recording = requests | {"sqlite": sqlite, "redis": redis}
    Path(__file__).with_name(f"{name}.json").write_text(json.dumps(recording, separators=(",", ":"), indent=0) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
