"""The child process of child.py: it reads a request, attempts one build and writes the result."""

import os
import pickle
import sys

from ..console import use_utf8_in_pipes
from ..process import dedicate_process
from .builder import Builder
from .disk import Disk, InputChangedError

dedicate_process()
use_utf8_in_pipes()
reply = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a user's transform may print
target, project, stamps = pickle.load(sys.stdin.buffer)
try:
    result = Builder(target, Disk(project, stamps)).attempt()
except InputChangedError as error:
    result = error
except KeyboardInterrupt:
    sys.exit(1)
with reply:
    pickle.dump(result, reply)
