"""One attempt's reply, as its provider writes it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from segue import pb

Kind = Literal["text", "reasoning", "call"]


@dataclass(slots=True)
class Block:
    """A stretch of text or reasoning, or one tool call's arguments."""

    kind: Kind
    id: str = ""
    name: str = ""
    opaque: Any = None  # JSON that goes back to this model with the block, such as a signature
    fresh: list[str] = field(default_factory=list)  # written, and not yet taken
    taken: bytearray = field(default_factory=bytearray)  # a list would spend 60 bytes on each token

    @property
    def text(self) -> str:
        return self.taken.decode() + valid_text("".join(self.fresh))


class Reply:
    """Writing a token only appends to a list. All other work is done once a frame, in `take`."""

    def __init__(self) -> None:
        self.finish: pb.FinishReason.ValueType = pb.FINISH_REASON_UNSPECIFIED  # set by the terminal event
        self.usage: pb.Usage | None = None  # the provider's latest running total
        self.billed: pb.Usage | None = None  # what is charged for, where that differs
        self.cost_nanos: int | None = None  # where the provider reports it
        self.blocks: list[Block] = []
        self.size = 0  # bytes of output taken so far
        self.pieces = 0  # in how many writes they came
        self._touched: list[Block] = []

    def write(self, text: str) -> None:
        """Adds to the answer."""
        self.add(self.current("text"), text)

    def think(self, text: str) -> None:
        """Adds to the reasoning."""
        self.add(self.current("reasoning"), text)

    def call(self, name: str, arguments_json: str = "", id: str = "") -> Block:
        """Begins a tool call. The rest of its arguments may follow through `add`."""
        block = self.begin("call")
        block.id, block.name = id, name
        self.add(block, arguments_json)
        return block

    def begin(self, kind: Kind) -> Block:
        self.blocks.append(Block(kind))
        return self.blocks[-1]

    def current(self, kind: Kind) -> Block:
        """The last block if it is of this kind, or else a new one."""
        blocks = self.blocks
        return blocks[-1] if blocks and blocks[-1].kind == kind else self.begin(kind)

    def add(self, block: Block, piece: str) -> None:
        if not block.fresh:
            self._touched.append(block)
        block.fresh.append(piece)

    def take(self) -> tuple[str, str]:
        """The reasoning and the text written since the last time."""
        news = {"reasoning": "", "text": "", "call": ""}
        touched, self._touched = self._touched, []
        for block in touched:
            pieces, block.fresh = block.fresh, []
            piece = "".join(pieces)
            if not self.finish and "\ud800" <= piece[-1:] <= "\udbff":  # its other half may follow
                self.add(block, piece[-1])
                piece = piece[:-1]
            if piece := valid_text(piece):
                block.taken += (data := piece.encode())
                news[block.kind] += piece
                self.pieces += len(pieces) - pieces.count("")
                self.size += len(data)
        return news["reasoning"], news["text"]


def valid_text(text: str) -> str:
    """Joins surrogate pairs and replaces lone halves, which JSON can carry and protobuf cannot."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
