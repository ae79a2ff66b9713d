"""The far end of child.py: one attempt, from a request on standard input."""

import pickle
import sys

from ..process import dedicate_process
from .builder import Builder
from .disk import Disk, InputChangedError

dedicate_process()
target, project, stamps = pickle.load(sys.stdin.buffer)
try:
    result = Builder(target, Disk(project, stamps)).attempt()
except InputChangedError as error:
    result = error
except KeyboardInterrupt:
    sys.exit(1)
pickle.dump(result, sys.stdout.buffer)
