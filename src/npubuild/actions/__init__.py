"""One module per step kind. Each runs in a worker process, whose output is the step's log."""
