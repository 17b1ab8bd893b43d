"""The home folder's contents: export, import, renaming, deleting and disk use."""
