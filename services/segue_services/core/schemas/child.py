"""A program that makes checks for `Checker`, a line of JSON each way. When time is up, it exits.

A question is the seconds that it may take, and the parameters of `check`. An answer is the object that
`check` gave, or an array: whether the schema is at fault, and the fault.
"""

import faulthandler
import json
import sys

from segue_services.core.schemas.faults import BrokenSchemaError
from segue_services.core.schemas.validation import check

MEMORY_BYTES = 1 << 30


def main() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    for line in sys.stdin.buffer:
        seconds, *parameters = json.loads(line)
        faulthandler.dump_traceback_later(seconds, exit=True)  # it needs neither the GIL nor the server
        try:
            answer = check(*parameters)
        except ValueError as error:
            answer = json.dumps([isinstance(error, BrokenSchemaError), str(error)])
        faulthandler.cancel_dump_traceback_later()
        print(answer, flush=True)


if __name__ == "__main__":
    main()
