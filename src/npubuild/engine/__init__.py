"""Runs a plan under doit: records, processes, the lock and the job budget."""
