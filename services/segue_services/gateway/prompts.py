"""What the gateway itself says to models."""

import re

# The user's turn after a cut reply, chosen with benchmarks/quality/joins.py. A model that writes its
# unfinished sentence again shows the joiner the exact place of the cut.
CONTINUE = (
    "Your reply was cut off. Go on with it, and call tools if you need them. "
    'Your first words must be exactly: "{tail}"'
)
_SENTENCE_BREAK = re.compile(r"[.!?:]\s+|\n\s*")
_LEAST_TAIL, _MOST_TAIL = 12, 200  # characters

TOOLS = """You can call these tools:
{tools}
To call one, reply with only this JSON: {{"tool": "its name", "arguments": {{...}}}}"""
MUST_CALL = "You must call a tool now."
MAY_ANSWER = "When you need no tool, or have the results you need, write your answer."
MAY_ANSWER_IN_JSON = (
    'When you need no tool, or have the results you need, reply with: {"answer": "your answer"}'
)
TOOL_RESULT = "Result of {name}:\n{text}"


def continuation(written: str) -> str:
    return CONTINUE.format(tail=tail_of(written))


def tail_of(written: str) -> str:
    """The unfinished sentence, with the one before it if it is very short."""
    end = written.rstrip()[-_MOST_TAIL:]
    starts = (gap.end() for gap in _SENTENCE_BREAK.finditer(end) if len(end) - gap.end() >= _LEAST_TAIL)
    return end[max(starts, default=0) :]


def json_instruction(schema_json: str) -> str:
    if schema_json:
        return f"Write your answer as JSON alone, following this JSON Schema: {schema_json}"
    return "Write your answer as one JSON object, and nothing else."
