# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "huggingface_hub", "numpy", "onnxruntime", "tokenizers>=0.20,<0.23"]
# ///
"""An OpenAI-compatible /v1/embeddings on loopback, backed by a real model, for measuring vector recall.

uv run benchmarks/embedding_server.py --port 8091
"""

import argparse
import asyncio

import numpy as np
import onnxruntime
from aiohttp import web
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"
LONGEST = 256  # tokens, as sentence-transformers sets it for this model


class Embedder:
    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.enable_truncation(LONGEST)
        self.tokenizer.enable_padding()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    async def embeddings(self, request: web.Request) -> web.Response:
        texts = (await request.json())["input"]
        encoded = self.tokenizer.encode_batch([texts] if isinstance(texts, str) else texts)
        ids, mask = np.array([e.ids for e in encoded]), np.array([e.attention_mask for e in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        states = (await asyncio.to_thread(self.model.run, None, inputs))[0]  # so no question queues behind a batch
        pooled = (states * mask[..., None]).sum(axis=1)
        vectors = pooled / np.linalg.norm(pooled, axis=1, keepdims=True)
        data = [{"object": "embedding", "index": n, "embedding": v.tolist()} for n, v in enumerate(vectors)]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), int(mask.sum()))
        return web.json_response({"object": "list", "model": MODEL, "data": data, "usage": usage})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8091)
    port = parser.parse_args().port
    app = web.Application()
    app.router.add_post("/v1/embeddings", Embedder().embeddings)
    web.run_app(app, host="127.0.0.1", port=port)
