"""CEL, and the functions that it is given for reading SQL, shell commands and addresses."""
