"""Arguments, progress and printing. Anything heavy is imported inside a command, so that --help is quick."""
