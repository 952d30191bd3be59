"""Which words two corpora use differently, and how surely.

    corpora -> reading -> pieces -> census -> folds -> sums -> statistics -> rows

The vectors are held fixed, and a word's *use* in some text is the mean vector of its contexts there
(Khodak et al. 2018; Rodriguez, Spirling and Stewart 2023). The text is read once, into stored pieces. Each
*group* of it is dealt into *folds*, and how much a word's use varies from fold to fold is the noise against
which a difference between groups is judged.
"""
