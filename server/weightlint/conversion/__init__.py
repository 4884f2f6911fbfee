"""What `convert` needs to write a file that acts as its source does."""
