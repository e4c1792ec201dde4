"""Holds all that npubuild knows of torch_npu, CANN and the NPUs, except what the recipes say."""
