"""Joins a new attempt's text to what the client already has."""

from os.path import commonprefix

from segue import pb
from segue_services.gateway.prompts import tail_of

LEAST_OVERLAP = 8  # characters; fewer may be chance
LEAST_OPENING = 16


class Joiner:
    """Holds an attempt's first text until it shows whether the model went on, repeated or started over."""

    def __init__(self, written: str = "") -> None:
        self._text = bytearray(written.encode())
        self._written = ""  # while deciding
        self._held = ""
        self._quotation = ""  # how a reply begins that copies the prompt's quote mark
        self._replaces = False

    @property
    def text(self) -> str:
        """All that the client has."""
        return self._text.decode()

    def begin(self, *, afresh: bool = False, prefilled: bool = False) -> None:
        """Begins an attempt. What the last one left undecided is dropped."""
        self._held = ""
        self._replaces = afresh and bool(self._text)
        self._written = "" if afresh or prefilled else self.text.lstrip()
        self._quotation = f'"{tail_of(self._written)}'

    def add(self, text: str, *, last: bool = False) -> pb.GenerateResponse | None:
        """The frame that brings the client up to date, if one is due. `last` ends a finished attempt."""
        if self._replaces and (text or last):
            self._replaces = False
            return self.reset(text)
        if self._written:
            self._held += text
            if not last and self._quotation and self._quotation.startswith(self._held.lstrip()):
                return None
            self._unquote()
            written, new = self._written, self._held.lstrip()
            if not last and written.find(new, 0, -1) >= 0:  # more of it may yet match
                return None
            self._written, words = "", written.rstrip()
            if len(written) < LEAST_OVERLAP and self._held.startswith(self.text):  # it began again
                text = self._held[len(self.text) :]
            elif overlap := _overlap(written, new):
                text = new[overlap:]
            elif overlap := _overlap(words, new):  # it was not shown the last white space, and chose other
                rest = new[overlap:]
                text = rest.removeprefix(commonprefix([written[len(words) :], rest]))  # noqa: RUF071
            elif _shares_opening(written, new):
                return self.reset(self._held)
            else:
                text = self._held
        if not text:
            return None
        self._text += text.encode()
        frame = pb.GenerateResponse()
        frame.text_delta.text = text
        return frame

    def reset(self, text: str) -> pb.GenerateResponse:
        self._text[:] = text.encode()
        return pb.GenerateResponse(text_reset=pb.TextReset(text=text))

    def _unquote(self) -> None:
        """Drops the prompt's opening mark, or the whole quotation if the model closed it too."""
        if self._quotation and (new := self._held.lstrip()).startswith(self._quotation):
            rest = new[len(self._quotation) :]
            self._held = rest[1:] if rest.startswith('"') else new[1:]
        self._quotation = ""


def _overlap(written: str, new: str) -> int:
    """The length of the longest end of `written` with which `new` begins, if that is evidence."""
    probe = new[:LEAST_OVERLAP]
    start = written.find(probe, max(len(written) - len(new), 0)) if len(probe) == LEAST_OVERLAP else -1
    while start >= 0 and not new.startswith(written[start:]):
        start = written.find(probe, start + 1)
    length = len(written) - start
    return length if start >= 0 and not _repeats(written, length) else 0


def _repeats(written: str, length: int) -> bool:
    """Whether the text was already repeating itself, like a rule of dashes. Then more of it is no overlap."""
    end = written[-length:]
    return end.find(end[: -(length // 2)], 1) >= 0 or written.endswith(end, 0, -length)


def _shares_opening(written: str, new: str) -> bool:
    """An opening that recurs, like that of each row of a list, shows no restart."""
    shared = commonprefix([written, new])  # noqa: RUF071
    return len(shared) >= LEAST_OPENING and written.find(shared, 1) < 0 and not _repeats(shared, len(shared))
