"""Progress, and the readable files of a workdir."""
