"""Reading the files that users hand to a command, and saying what is wrong with them."""
