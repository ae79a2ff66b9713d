"""The far end of child.py: one attempt, from a request on standard input."""

import pickle
import sys

from .builder import Builder
from .disk import Disk, MovedError

target, project, stamps = pickle.load(sys.stdin.buffer)
try:
    result = Builder(target, Disk(project, stamps)).attempt()
except MovedError as error:
    result = error
except KeyboardInterrupt:
    sys.exit(1)
pickle.dump(result, sys.stdout.buffer)
