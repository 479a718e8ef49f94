"""Views of a network's structure, which watch its Cells as they are called."""
