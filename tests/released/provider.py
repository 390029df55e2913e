"""Makes the stand-in provider answer every request, in any of the three APIs, with one text."""

from aiohttp import web

from tests.standin import completion, size_of


def answer_with(standin, text):
    async def answer(request, seen):
        if request.path.endswith("/chat/completions"):
            return completion(text, size_of(seen.messages))
        if request.path.endswith("/messages"):
            message = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": text}]}
            return web.json_response(message | {"stop_reason": "end_turn"})
        if request.path.endswith("/responses"):
            message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
            return web.json_response({"object": "response", "status": "completed", "output": [message]})
        return None

    standin.on_turn = standin.on_side_call = standin.on_other = answer


def forwarded(client, standin, request):
    """Sends a recorded request, and gives the first body that reached the provider at its path."""
    logs = standin.turns, standin.side_calls, standin.others
    for log in logs:
        log.clear()
    client.post(request["path"], content=request["body"], headers=request["headers"]).raise_for_status()
    return next(seen.raw.decode() for log in logs for seen in log if seen.url == request["path"])
