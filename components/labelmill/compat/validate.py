"""`labelmill.validate`, as release 0.1.0 exported it. Run as a module, it builds TFDV's environment."""

from labelmill.pipeline.validation import accept, validate
from labelmill.store.verdict import VALIDATE, Finding, Verdict, passed_verdict
from labelmill.store.window import open_window

__all__ = ["VALIDATE", "Finding", "Verdict", "accept", "open_window", "passed_verdict", "validate"]

if __name__ == "__main__":
    from labelmill.steps.validate.tfdv_setup import main

    main()
