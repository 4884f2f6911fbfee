"""Showing the analysis of code: diagnostics, fixes, completion, hover and hints. All but `ledger` run in workers."""
