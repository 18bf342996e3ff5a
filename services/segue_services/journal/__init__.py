"""Owns runs: their entries, budgets, watchers and recovery. Services supply the work."""

from segue_services.journal.endings import Ending
from segue_services.journal.journal import Journal, open_journal
from segue_services.journal.live import LiveRun

__all__ = ["Ending", "Journal", "LiveRun", "open_journal"]
