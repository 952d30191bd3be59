"""What one command may use of the machine: memory, threads, time, the terminal and a cluster."""
