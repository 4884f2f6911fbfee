"""Where a `Target` comes from: a weight file, a config, a real module or the code that builds one."""
