"""What the order and the changes of the segments of a prompt cost."""
