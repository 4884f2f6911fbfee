"""Features for code: diagnostics, fixes, completion, hover and hints. All but `lint_cache` run in workers."""
