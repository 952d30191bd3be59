"""Better vectors for rare and unknown words, which borrow from their contexts and from their spelling."""
