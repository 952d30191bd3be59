"""From counts to a model: plan, block layout, schedule, kernels, partitions and checkpoints."""
