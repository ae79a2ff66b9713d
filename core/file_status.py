"""`status(path)` is `os.stat`, except that `st_ctime_ns` is the time of the last change everywhere.

Windows' Python puts the time of creation there, which misses a file that is copied over another.
"""

import os
import sys

if sys.platform == "win32":
    from .windows_status import Status, status
else:
    Status = os.stat_result
    status = os.stat

__all__ = ["Status", "status"]
