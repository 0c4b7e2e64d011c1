"""The parts of a test: who attacks whom, the checks, the ledger of scores, and the rows that they give."""
