"""Edits the stores in the working directory behind the product's back."""

import sqlite3
from contextlib import closing

import duckdb

import scalable_delphi as delphi


def in_journal(*statements):
    with closing(sqlite3.connect("warehouse.journal.sqlite")) as journal, journal:
        for statement in statements:
            assert journal.execute(statement).rowcount, statement


def _load():
    delphi.sql("SELECT 1")


def in_warehouse(*statements):
    _load()
    with duckdb.connect("warehouse.duckdb") as warehouse:
        for statement in statements:
            assert warehouse.execute(statement).fetchall() != [(0,)], statement


def in_both(*statements):
    _load()
    in_journal(*statements)
    in_warehouse(*statements)
