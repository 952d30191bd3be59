"""Pictures of words and of training runs. Matplotlib loads only when one is drawn."""
