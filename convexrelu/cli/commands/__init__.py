"""One module for each subcommand, with a ``run(args)`` that returns the exit status."""
