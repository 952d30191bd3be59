"""What every long command shares: the job that runs it, its scratch folders, and their recipes."""
