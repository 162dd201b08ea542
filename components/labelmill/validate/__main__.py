"""`python -m labelmill.validate` builds TFDV's environment ahead of the first run, and prints its Python."""

import logging

from labelmill.validate.tfdv_setup import UnavailableError, interpreter

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        print(interpreter())
    except UnavailableError as reason:
        logging.warning("TensorFlow Data Validation will not run: %s.", reason)
