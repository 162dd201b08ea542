"""Ways in which people save a table."""

import gzip
import io


def text(table, **options):
    return table.to_csv(index=False, **options)


def workbook(table):
    with io.BytesIO() as stream:
        table.to_excel(stream, index=False, startrow=2)
        return stream.getvalue()


SAVED = {
    "semicolons and decimal commas": lambda t: text(t, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: text(t, decimal=",").encode(),
    "tabs": lambda t: text(t, sep="\t").encode(),
    "byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "UTF-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "Windows-1252": lambda t: text(t).encode("cp1252"),
    "CRLF": lambda t: text(t, lineterminator="\r\n").encode(),
    "CR": lambda t: text(t, lineterminator="\r").encode(),
    "gzip": lambda t: gzip.compress(text(t).encode()),
    "xlsx": workbook,
    "title": lambda t: ("Export, January; final\n\n" + text(t)).encode(),
    "empty rows": lambda t: text(t).replace("\n", "\n\n" + "," * (t.shape[1] - 1) + "\n", 3).encode(),
    "unnamed index": lambda t: t.to_csv().encode(),
    "named index": lambda t: text(t.reset_index()).encode(),
    "padding": lambda t: text(t).replace(",", " , ").encode(),
    "upper-case header": lambda t: text(t.rename(columns=str.upper)).encode(),
    "NA": lambda t: text(t, na_rep="#N/A").encode(),
}
