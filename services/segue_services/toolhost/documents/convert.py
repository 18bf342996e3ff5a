"""Turns a file into pages of text, off the event loop and within limits."""

import asyncio
import math
import sys
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import PurePosixPath

import orjson

from segue import pb
from segue.errors import InvalidRequestError, LimitError
from segue_services.config.tools import DocumentsConfig
from segue_services.core.places import Places
from segue_services.toolhost.documents import extract
from segue_services.toolhost.documents.pages import PAGE_LENGTH, split_pages

PROCESSES = 4


class Converter:
    def __init__(self, config: DocumentsConfig) -> None:
        self._config = config
        self._places = Places(PROCESSES)

    async def pages_of(self, file: pb.File) -> list[str]:
        kind = PurePosixPath(file.name).suffix.lower().removeprefix(".")
        if kind in ("pdf", "docx"):
            return (await self.convert(file.name, kind, file.data))[1]
        try:
            pages = await asyncio.to_thread(lambda: split_pages(file.data.decode("utf-8-sig")))
        except UnicodeDecodeError:
            raise InvalidRequestError(
                f"{file.name} is not a PDF, a DOCX or UTF-8 text. Save it as one of those, or leave it out."
            ) from None
        if kind in ("csv", "tsv"):  # rows mean little without the names of their columns
            header = pages[0].partition("\n")[0][: PAGE_LENGTH // 2]
            pages[1:] = [f"{header}\n{page}" for page in pages[1:]]
        return pages

    async def convert(self, name: str, kind: str, data: bytes, charset: str = "") -> tuple[str, list[str]]:
        """The title and the pages of a file, whose `kind` is pdf, docx, html or text."""
        seconds = self._config.convert_seconds
        try:
            async with self._places.take(), asyncio.timeout(seconds):
                status, output = await self._run(kind, charset, data)
        except TimeoutError:
            raise LimitError(
                f"{name} took over {seconds:g} s to read (tools.documents.convert_seconds). Split it."
            ) from None
        if status == extract.TOO_LARGE or status < 0:
            raise LimitError(
                f"{name} unpacks to more than tools.documents allows (text_bytes, convert_memory_bytes)."
            )
        if status:
            raise InvalidRequestError(
                f"{name} cannot be read as {kind.upper()}. It may be damaged or need a password."
            )
        title, pages = orjson.loads(output)
        if not any(page.strip() for page in pages):
            advice = "A scan needs OCR first." if kind == "pdf" else "It is empty, or built by scripts."
            raise InvalidRequestError(f"{name} holds no text. {advice}")
        return title, pages if kind == "pdf" else split_pages(pages[0])

    async def _run(self, kind: str, charset: str, data: bytes) -> tuple[int, bytes]:
        config = self._config
        limits = math.ceil(config.convert_seconds), config.convert_memory_bytes, config.text_bytes
        command = sys.executable, "-P", extract.__file__, kind, charset, *map(str, limits)
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            start_new_session=True,  # so that Ctrl-C reaches only the server
        )
        try:
            output, _ = await child.communicate(data)
            return await child.wait(), output
        finally:
            if child.returncode is None:
                child.kill()
                await child.wait()
