"""The worker process itself: a message in, a message out."""

import os
import queue
import shutil
import sys
import threading
import time
from pathlib import Path
from typing import Any

from studio.runtime.engine import Engine
from studio.runtime.failures import RunFailure, plain_message
from studio.runtime.messages import attach, detach, receive, send
from studio.runtime.session import installed_providers

_WARM_MODELS = 4


class Server:
    def __init__(self) -> None:
        self._engines: dict[str, Engine] = {}  # the most recently used comes last

    def answer(self, request: Any) -> dict[str, Any]:
        try:
            if request["job"] == "providers":
                return {"providers": installed_providers()}
            return self._run(request) if request["job"] == "run" else self._check(request)
        except RunFailure as failure:
            return {"error": str(failure), "node": failure.node}
        except Exception as error:
            # ONNX and ONNX Runtime raise many types, with no base class of their own.
            return {"error": plain_message(str(error) or type(error).__name__), "node": None}

    def _run(self, request: Any) -> dict[str, Any]:
        engine = self._engine(request["model"], request["provider"], request["threads"])
        (feeds,) = detach(request)
        started = time.perf_counter()
        values = engine.run(feeds)
        seconds = time.perf_counter() - started
        nodes = {}
        if request["profiled"]:
            from studio.runtime.profiling import node_seconds

            nodes = node_seconds(Path(request["model"]), feeds, request["provider"])
        reply = {"seconds": seconds, "notes": engine.notes + engine.provider_notes, "nodes": nodes}
        return reply | attach(values, lambda: Path(request["results"]))

    def _check(self, request: Any) -> dict[str, Any]:
        import onnx

        onnx.checker.check_model(request["model"], full_check=True)
        return {}

    def _engine(self, model: str, provider: str, threads: int) -> Engine:
        engine = self._engines.pop(model, None)
        if engine is None or (engine.provider, engine.threads) != (provider, threads):
            wanted = list(filter(os.path.exists, self._engines))[1 - _WARM_MODELS :]
            self._engines = {path: self._engines[path] for path in wanted}
            engine = Engine(Path(model), provider, threads)
        self._engines[model] = engine
        return engine


def _listen(requests: queue.SimpleQueue[Any]) -> None:
    """The pipe ends when the parent does, however it ends and whatever we are computing."""
    scratch = ""
    with os.fdopen(os.dup(sys.stdin.fileno()), "rb") as stream:
        for request in receive(stream):
            scratch = request.get("folder", scratch)
            requests.put(request)
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what libraries print is no reply
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    listener = threading.Thread(target=_listen, args=(requests,), daemon=True)
    listener.start()
    server = Server()
    try:
        while True:
            if (request := requests.get())["job"] == "adopt":
                server = Server()  # another document's turn
            else:
                send(replies, server.answer(request))
    except BrokenPipeError:
        listener.join()


if __name__ == "__main__":
    main()
