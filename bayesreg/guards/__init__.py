"""What keeps bad input from doing harm: checks of arguments and of sizes, and files that are replaced whole."""
