"""The training loop: an agenda of small tasks over one state that a checkpoint holds whole."""
