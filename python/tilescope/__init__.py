"""Tilescope from Python: record a program's kernels, open one in the playground, or run Tilescope's build of each.

Importing this imports neither Triton nor PyTorch.
"""

from .binary import TilescopeError, find_binary
from .builds import BuildError
from .execution import enable
from .pruning import prune
from .recorder import record
from .viewer import Page, show

__all__ = ["BuildError", "Page", "TilescopeError", "enable", "find_binary", "prune", "record", "show"]
