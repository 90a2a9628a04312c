"""The llama.cpp server's own process: `python -m …server WEIGHTS CONTEXT SLOTS KEY_VARIABLE`.

It prints its address, and ends when its standard input closes, which also happens when the parent
is killed. A process of its own keeps llama.cpp's logs and crashes away from the run.
"""

import os
import sys


def main() -> None:
    import xllamacpp

    weights, context, slots, key_variable = sys.argv[1:]
    address_pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    settings = xllamacpp.CommonParams()
    settings.model.path = weights
    settings.hostnames = ["127.0.0.1"]
    settings.port = 0
    settings.api_keys = [os.environ[key_variable]]
    settings.n_parallel = int(slots)
    settings.n_ctx = int(context) * int(slots)
    settings.ctx_shift = False
    settings.cache_ram_mib = 0
    settings.ui = False
    settings.warmup = False
    # Threads that spin while they wait slow everything down once the cores are shared.
    settings.cpuparams.poll = settings.cpuparams_batch.poll = 0
    server = xllamacpp.Server(settings)
    print(server.listening_address, file=address_pipe, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
