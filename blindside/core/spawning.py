"""Whether loading workers are safe to start."""

import linecache
import multiprocessing
import re
import sys

_GUARD = re.compile(r"""^if\W+__name__\s*==\s*["']__main__""")


def workers_would_rerun_script() -> bool:
    """A worker that is not forked, as on macOS and Windows, first runs all that the script does not guard."""
    method = multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    script = sys.modules["__main__"]
    name = getattr(getattr(script, "__spec__", None), "name", "")
    is_package = name.endswith("__main__")  # never run again
    file = getattr(script, "__file__", None)  # a notebook has none
    if method == "fork" or is_package or file is None:
        return False
    return not any(map(_GUARD.match, linecache.getlines(file)))
