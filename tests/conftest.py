import os
import signal

# Commands that the tests start must not write to the user's own cache folder.
os.environ["JAXRANK1_NO_CACHE"] = "1"
# A shell's background job ignores Ctrl-C, and then the tests that press it would run for hours.
signal.signal(signal.SIGINT, signal.default_int_handler)
