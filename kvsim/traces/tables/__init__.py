"""Tables as people save them: their files, columns and cells."""
