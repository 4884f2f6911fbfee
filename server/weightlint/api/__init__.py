"""The public functions, a module or package each. Every command and panel is built on them."""
