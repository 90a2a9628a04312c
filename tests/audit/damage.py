"""Edits the stores in the working directory behind the product's back."""

import sqlite3
from contextlib import closing

import duckdb

import scalable_delphi as delphi


def in_journal(*statements):
    with closing(sqlite3.connect("warehouse.journal.sqlite")) as journal, journal:
        for statement in statements:
            assert journal.execute(statement).rowcount, statement


def in_warehouse(*statements):
    delphi.sql("SELECT 1")  # Loads what a run has left in the journal.
    with duckdb.connect("warehouse.duckdb") as warehouse:
        for statement in statements:
            assert warehouse.execute(statement).fetchall() != [(0,)], statement


def in_both(*statements):
    in_warehouse(*statements)
    in_journal(*statements)
