"""`python -m labelmill.validate [FOLDER]` builds TFDV's environment ahead of the first run, and prints its Python.

Without a folder it goes into the user's cache, and a platform that has no TFDV is not an error.
"""

import logging
import sys
from pathlib import Path

from labelmill.validate.tfdv_setup import UnavailableError, install, interpreter, this_build

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        print(install(this_build(), Path(sys.argv[1])) if sys.argv[1:] else interpreter())
    except UnavailableError as reason:
        logging.warning("TensorFlow Data Validation will not run: %s.", reason)
        sys.exit(bool(sys.argv[1:]))
