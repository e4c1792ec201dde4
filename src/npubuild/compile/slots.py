"""Keeps the compilers of one build within its jobs, however many `make` programs start them."""

import fcntl
import os
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from npubuild.compile.config import Config

# A file of this name in the session's folder tells launchers to start no more compilers.
STOP = "stop"


def take_slot(config: "Config") -> bool:
    """Waits for a free slot, and holds it until this process ends. False if the build is stopping."""
    session, count = config["session"], config["slots"]
    with open(os.path.join(session, "queue"), "w") as queue:
        fcntl.flock(queue, fcntl.LOCK_EX)  # only the first in the queue looks for a slot
        while not os.path.exists(os.path.join(session, STOP)):
            for number in range(count):
                if _try_to_hold(os.path.join(session, f"slot-{(os.getpid() + number) % count}")):
                    return True
            time.sleep(0.01)
    return False


def _try_to_hold(path: str) -> bool:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    return True
