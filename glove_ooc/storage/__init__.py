"""Files that survive a power cut and prove themselves whole, and the recipes that say what made them."""
