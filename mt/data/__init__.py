"""From corpus files to batches: readers, the catalog, cleaning, the tokenizer and the token store."""
