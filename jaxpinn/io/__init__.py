"""Solution files, checkpoints and workdirs."""
