"""A reproducible build orchestrator for torch_npu."""
