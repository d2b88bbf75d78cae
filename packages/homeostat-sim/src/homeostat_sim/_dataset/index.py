"""Gathers the members' receipts into the small tables, a few members at a time."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from homeostat_sim._dataset.atomic import replacing
from homeostat_sim._dataset.facts import FACTS, FLAG, INT, NUMBER, TEXT, Row
from homeostat_sim._dataset.model import Dataset, FailedMember, Receipt
from homeostat_sim._dataset.parquet import Sink
from homeostat_sim._dataset.store import Store
from homeostat_sim._problems import Problem

_ROWS_AT_ONCE = 4096
_MEMBERS = {"ok": FLAG, "rows": pa.int64(), "error_code": TEXT, "error": TEXT, "warnings": pa.list_(TEXT)}

# pandas and pyarrow take a folder's columns from its first file, and would silently drop any others.
_ALL_COLUMNS = "0-columns.parquet"


class _Survey:
    """What must be known of all members before any table can be written."""

    def __init__(self, store: Store) -> None:
        self.written = self.rows = 0
        self.failures: list[FailedMember] = []
        self.warnings: dict[tuple[str, str], Problem] = {}
        self.draws: dict[str, pa.DataType] = {}
        self.columns: dict[str, dict[str, pa.Field]] = {}
        self.uneven: set[str] = set()
        for receipt in store.receipts():
            self._add(store, receipt)

    def _add(self, store: Store, receipt: Receipt) -> None:
        self.written, self.rows = self.written + (not receipt.failure), self.rows + receipt.rows
        if receipt.failure:
            self.failures.append(FailedMember(*receipt.member, Problem(**receipt.failure)))
        for warning in receipt.warnings:
            self.warnings.setdefault((warning["code"], warning["location"]), Problem(**warning))
        for address, value in receipt.draws.items():
            numeric = isinstance(value, float | int | None) and not isinstance(value, bool)
            self.draws[address] = self.draws.get(address, NUMBER) if numeric else TEXT
        for series, names in receipt.columns.items():
            known = self.columns.setdefault(series, {})
            if known and list(known) != names:
                self.uneven.add(series)
            if not known.keys() >= set(names):
                for column in pq.read_schema(store.file(series, receipt.member)):
                    known.setdefault(column.name, column)


def write_index(store: Store, size: tuple[int, int], resumed: int) -> Dataset:
    survey = _Survey(store)
    for series, columns in survey.columns.items():
        if series in survey.uneven:
            with replacing(store.folder / series / _ALL_COLUMNS, store.scratch) as partial:
                pq.write_table(pa.schema(columns.values()).empty_table(), partial)
        else:
            (store.folder / series / _ALL_COLUMNS).unlink(missing_ok=True)
    small = _write_small_tables(store, {"members": _MEMBERS, "draws": survey.draws, **FACTS})
    tables = {series: store.folder / series for series in survey.columns} | small
    failures, warnings = tuple(survey.failures), tuple(survey.warnings.values())
    return Dataset(store.folder, *size, survey.written, resumed, survey.rows, tables, failures, warnings)


def _write_small_tables(store: Store, columns: dict[str, dict[str, pa.DataType]]) -> dict[str, Path]:
    paths = {name: store.folder / f"{name}.parquet" for name in columns}
    schemas = {name: pa.schema({"plant": INT, "history": INT} | columns[name]) for name in columns}
    pending: dict[str, list[Row]] = {name: [] for name in columns}
    with ExitStack() as stack:
        partials = {name: stack.enter_context(replacing(path, store.scratch)) for name, path in paths.items()}
        sinks = {name: stack.enter_context(closing(Sink(partial))) for name, partial in partials.items()}

        def flush(name: str) -> None:
            sinks[name].write(pa.Table.from_pylist(pending[name], schemas[name]))
            pending[name].clear()

        for receipt in store.receipts():
            for name, row in _rows(receipt, columns["draws"]):
                pending[name].append(receipt.member._asdict() | row)
                if len(pending[name]) >= _ROWS_AT_ONCE:
                    flush(name)
        for name in columns:
            flush(name)
    return paths


def _rows(receipt: Receipt, draws: dict[str, pa.DataType]) -> Iterator[tuple[str, Row]]:
    failure = receipt.failure and Problem(**receipt.failure)
    outcome = {"ok": False, "error_code": failure.code, "error": str(failure)} if failure else {"ok": True}
    warnings = [str(Problem(**warning)) for warning in receipt.warnings]
    yield "members", {**outcome, "rows": receipt.rows, "warnings": warnings}
    yield "draws", {key: _text(value) if draws[key] == TEXT else value for key, value in receipt.draws.items()}
    for name, rows in receipt.facts.items():
        yield from ((name, row) for row in rows)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
