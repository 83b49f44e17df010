import os

# Commands that the tests start must not write to the user's own cache folder.
os.environ["JAXRANK1_NO_CACHE"] = "1"
