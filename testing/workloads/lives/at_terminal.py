"""at_terminal.py COMMAND...

Runs a command on a terminal of its own, and types there what comes on its standard input.
"""

import os
import pty
import sys

sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))
