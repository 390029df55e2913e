"""Reading a body and writing it back, without the gateway."""

import json

from foldline.dialects.reader import Reader
from foldline.settings import RequestLimits


def read(dialect, body):
    return Reader(RequestLimits(), 1 << 20).read(dialect, json.dumps(body).encode())


def written(request, checkpoint):
    return json.loads(request.rewritten(checkpoint.entries(request.conversation)))
