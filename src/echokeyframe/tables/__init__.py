"""Events for a clip, from somebody: a model's results, a reader's decisions and a user's labels.

`docs/labels.md` gives every format. Nothing here decodes a clip or imports torch.
"""

from echokeyframe.tables.corrections import corrected_result
from echokeyframe.tables.decisions import Decision, Verdict, check_reader, decisions_path
from echokeyframe.tables.entries import Analysis, Entry
from echokeyframe.tables.identity import Identity, content_id_of, identify
from echokeyframe.tables.label_cells import Label, split_name
from echokeyframe.tables.label_files import find_label_files
from echokeyframe.tables.labels import Labels, labels_from_records, read_labels, split_who
from echokeyframe.tables.results_file import ResultsFile
from echokeyframe.tables.rows import COLUMNS, download_text, result_rows
from echokeyframe.tables.spreadsheet import csv_text, escape_cell
from echokeyframe.tables.table import Checked, Table, open_table

__all__ = [
    "COLUMNS",
    "Analysis",
    "Checked",
    "Decision",
    "Entry",
    "Identity",
    "Label",
    "Labels",
    "ResultsFile",
    "Table",
    "Verdict",
    "check_reader",
    "content_id_of",
    "corrected_result",
    "csv_text",
    "decisions_path",
    "download_text",
    "escape_cell",
    "find_label_files",
    "identify",
    "labels_from_records",
    "open_table",
    "read_labels",
    "result_rows",
    "split_name",
    "split_who",
]
