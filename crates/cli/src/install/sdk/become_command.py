"""Turns the Python that was given one of wavetap's commands as its script into that command."""

import os
import signal
import sys

# Python ignores these two, and the command and its program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(sys.argv[0], sys.argv)
