import os

os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # its handlers can abort a child, such as pg_ctl
