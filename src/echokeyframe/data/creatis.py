"""CAMUS and TED, the two data sets from the CREATIS lab. Their frame numbers start at 1."""

from pathlib import Path

from echokeyframe.data.downloads import find_below
from echokeyframe.data.schema import Rows
from echokeyframe.tables import split_name
from echokeyframe.tables.sheets import read_text


def camus_rows(root: Path) -> Rows:
    configs = find_below(root, "patient*/Info_?CH.cfg", "CAMUS's database_nifti folder, with patientNNNN/Info_4CH.cfg")
    splits = {
        patient: split_name(listing.stem.removeprefix("subgroup_"))
        for listing in configs[0].resolve().parents[2].glob("database_split/subgroup_*.txt")
        for patient in read_text(listing).split()
    }
    rows = Rows()
    for config in configs:
        patient, chambers = config.parent.name, config.stem[-3:]
        path = config.with_name(f"{patient}_{chambers}_half_sequence.nii.gz")
        _add(rows, config, path, view=f"A{chambers[0]}C", split=splits.get(patient), is_whole_cycle=False)
    return rows


def ted_rows(root: Path) -> Rows:
    rows = Rows()
    for config in find_below(
        root, "patient*/patient*_4CH_info.cfg", "TED's database folder, with patientNNN/*_info.cfg"
    ):
        path = config.with_name(config.name.replace("info.cfg", "sequence.mhd"))
        _add(rows, config, path, view="A4C", split=None, is_whole_cycle=True)
    return rows


def _add(rows: Rows, config: Path, path: Path, view: str, split: str | None, is_whole_cycle: bool) -> None:
    info = {
        key.strip(): value.strip() for key, _, value in (line.partition(":") for line in read_text(config).splitlines())
    }
    try:
        ed, es, last = (round(float(info[key])) - 1 for key in ("ED", "ES", "NbFrame"))
        fps = float(info.get("FrameRate") or 0) or None
    except (KeyError, ValueError):
        rows.skip("its .cfg file lacks ED, ES or NbFrame")
        return
    rows.add(
        path,
        {ed, last} if is_whole_cycle else {ed},
        [es],
        view=view,
        patient=config.parent.name,
        split=split,
        fps=fps,
        complete=True,
    )
