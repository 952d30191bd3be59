"""GloVe word vectors for corpora and vocabularies larger than RAM."""
