"""All that exists only for an earlier release: its workspaces, its recipes and its imports."""

# The first release let a recipe have these names. Where one has, the name means the recipe, or its setting.
LATER_COMMANDS = ("test", "stop")
LATER_SETTINGS = (
    *("ascend_index", "based_on", "debug_files", "local_version", "manylinux", "op_plugin_ref"),
    *("vllm", "vllm_ascend", "vllm_ascend_repo", "vllm_repo"),
    *("cache_limit", "op_plugin_source", "require_checks", "vllm_ascend_source"),
)
# These have another default now. A build that may not fetch anything new keeps the value that its lock has.
CHANGED_DEFAULTS = ("python_packages",)
