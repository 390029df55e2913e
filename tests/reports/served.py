"""The dashboard and the admin API on a real socket, with no gateway: a test records the events itself."""

import asyncio
import socket
import threading

import uvicorn
from fastapi import FastAPI

from foldline.reports.recorder import Recorder
from foldline.server.admin import admin_app
from foldline.server.dashboard import router
from tests.programs import until
from tests.reports.examples import store_in


class Served:
    def __init__(self, folder, settings):
        self.store = store_in(folder)
        self._recorder = Recorder(self.store, settings)
        app, listener = FastAPI(), socket.create_server(("127.0.0.1", 0))
        app.include_router(router)
        app.mount("/foldline/api", admin_app(settings, self.store, self._recorder))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None))
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)])
        self._thread.start()
        until(lambda: self._server.started)

    async def _serve(self, listener):
        self._loop = asyncio.get_running_loop()
        await self._server.serve([listener])
        await self._recorder.close()
        await self.store.close()

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def record(self, event):
        self._loop.call_soon_threadsafe(self._recorder.observe, event)

    def close(self):
        self._server.should_exit = True
        self._thread.join()
