"""Classifies uploaded recordings. The call logic blocks on the decoder, so it runs in a thread."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from langid.audio.line import Samples, to_samples
from langid.decision.recording import identify_recording
from langid.decision.result import Result
from langid.decision.settings import Settings
from langid.errors import InputError
from langid.model.scorer import Model, Question, Vote
from langid.v1 import langid_pb2 as pb
from serving.server.decoder import Decoder
from serving.server.limits import MAX_UPLOAD_SECONDS, Limits
from serving.server.workers import Urgency, Workers


class Uploads:
    def __init__(self, model: Model, workers: Workers, limits: Limits) -> None:
        self._model = model
        self._workers = workers
        self._decoder = Decoder(limits.message_bytes)
        self._threads = ThreadPoolExecutor(2 * limits.workers, "upload")

    async def identify(self, request: pb.IdentifyRequest, settings: Settings) -> Result:
        loop = asyncio.get_running_loop()
        cancelled = threading.Event()
        vote = Future[Vote]()

        def score_question(question: Question) -> Vote:
            nonlocal vote
            coroutine = self._workers.vote(question, Urgency.UPLOAD)
            vote = asyncio.run_coroutine_threadsafe(coroutine, loop)
            if cancelled.is_set():
                vote.cancel()
            return vote.result()

        def limit_chunks(chunks: Iterator[Samples]) -> Iterator[Samples]:
            sample_count = 0
            for chunk in chunks:
                if cancelled.is_set():
                    raise CancelledError
                sample_count += chunk.size
                if sample_count > to_samples(MAX_UPLOAD_SECONDS):
                    raise InputError(f"no result in the first {MAX_UPLOAD_SECONDS} s, the limit")
                yield chunk

        def identify_upload() -> Result:
            model = replace(self._model, scorer=score_question)
            channel = request.channel or None
            with closing(self._decoder.decode_upload(request.audio, request.file_name)) as chunks:
                result = identify_recording(model, settings, limit_chunks(chunks), channel)
            return result.with_message(self._decoder.message)

        try:
            return await loop.run_in_executor(self._threads, identify_upload)
        finally:
            cancelled.set()
            vote.cancel()
