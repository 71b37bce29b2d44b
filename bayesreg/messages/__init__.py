"""Speaking to the user: in the words of their front end, with their names made safe, and while they wait."""
