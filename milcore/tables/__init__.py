"""Files to typed columns: text files, workbooks and statistics files, as people save them."""
