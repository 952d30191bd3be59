"""From histories of items to the items that are likely to come next.

    corpus -> histories -> weights -> the best rows by the vectors -> blended with the counts' votes -> lists

`Recommender` does each step for a batch in memory. `lists` takes any number of histories through those steps,
for `recommend` and `eval` alike.
"""
