"""`python -m tilescope` is the `tilescope` command."""

import os
import sys

from .binary import find_binary

os.execv(find_binary(), ["tilescope", *sys.argv[1:]])
