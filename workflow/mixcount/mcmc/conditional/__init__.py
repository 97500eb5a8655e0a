"""The conditional kernel: a chain over explicit components, with the allocations summed out."""
