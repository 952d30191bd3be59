"""A folder that Model2Vec and sentence-transformers load: weighted vectors, and our tokeniser."""
