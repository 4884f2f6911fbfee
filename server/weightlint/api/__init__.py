"""The public functions, a module each. Every command and panel is built on them."""
