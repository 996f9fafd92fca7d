"""Each format of file gives a `Sheet` of cells. `table/files.py` makes frames of them."""
