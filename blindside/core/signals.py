"""The signals on which a run saves and stops, and keeping its loader workers alive until it has."""

import os
import signal
import threading

# SIGUSR1 is SLURM's warning of the time limit. Windows has none.
STOP_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGUSR1") if hasattr(signal, name)
)


def leave_stopping_to_parent(worker: int) -> None:
    """A scheduler signals every process of a job, and a worker's death would end the run before it saved."""
    if not hasattr(signal, "sigwaitinfo"):
        return

    def obey_parent() -> None:
        while True:
            received = signal.sigwaitinfo(STOP_SIGNALS)
            if received.si_signo == signal.SIGTERM and received.si_pid == os.getppid():
                os._exit(0)

    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    threading.Thread(target=obey_parent, daemon=True).start()
