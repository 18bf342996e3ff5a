"""Chats with the assistant from Python, with no server: `python chat.py`."""

import getpass
from contextlib import suppress
from pathlib import Path

import segue


def main() -> None:
    conversation_id = ""
    with segue.embedded(Path(__file__).with_name("segue.yaml"), user=getpass.getuser()) as client:
        while message := input("> "):
            stream = client.respond("pantry", message, conversation_id=conversation_id)
            for event in stream:
                print(stream.new_text(event), end="", flush=True)
                if event.HasField("approval_request"):
                    use = event.approval_request
                    allow = input(f"Allow {use.call.name}({use.call.arguments_json})? [y/n] ") == "y"
                    client.approve_tool(event.run_id, use.id, allow=allow)
            print()
            conversation_id = stream.run.conversation_id


if __name__ == "__main__":
    with suppress(EOFError, KeyboardInterrupt):
        main()
