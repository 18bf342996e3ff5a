"""Measures segue as users run it, beside its peers. docs/performance.md gives the method."""

import os

os.environ.setdefault("GRPC_VERBOSITY", "ERROR")  # or gRPC remarks on each child that is started
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # its handlers can abort a child before it execs
