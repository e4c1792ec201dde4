"""All that npubuild knows of torch_npu, CANN and the NPUs, but for what the recipes say."""
