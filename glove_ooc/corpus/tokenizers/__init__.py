"""Text to tokens: Unicode normalisation, the tokenisers, and local ids."""
