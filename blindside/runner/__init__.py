"""Running `fit` and `test` from a list of arguments: for the command line, the demo and the audit."""
