"""Every RPC, HTTP path and command, on small and large inputs, in each way that segue can be served."""
