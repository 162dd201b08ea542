"""What export needs, and whether its work is already done."""

import datetime as dt
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.integrations.tensorflow import full_precision
from labelmill.store.encoded import require_encoding
from labelmill.store.slots import Output
from labelmill.store.trained import EXPORT, STUDENT, Exported, export_key, require_model
from labelmill.store.verdict import passed_verdict


def export(config: Config, date: dt.date | str) -> Output[Exported]:
    """Write the student and the encoder that it was trained on as one ONNX file, and check it against Keras."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    encoder, encoded = require_encoding(config, date, verdict)
    student = require_model(config, date, verdict, STUDENT, encoder.result.checksum)

    def work(folder: Path) -> Exported:
        with full_precision():
            from labelmill.steps.export.exporting import export_student

            return export_student(config, verdict, encoder, encoded, student, folder)

    return EXPORT.produce(config, date, export_key(config, verdict), work)
