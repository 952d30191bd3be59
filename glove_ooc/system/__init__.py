"""What every stage needs from the machine: limits, durable files, threads, progress and errors."""
