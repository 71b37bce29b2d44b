"""A fit told to someone who knows only the data: its answer, its effects in sentences, and one page with it all."""
