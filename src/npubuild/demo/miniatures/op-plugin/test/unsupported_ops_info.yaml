# Trap: gencode.sh appends to this tracked file on every run.
