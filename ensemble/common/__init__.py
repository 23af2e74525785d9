"""What knows nothing of language: errors, arrays, results, progress and worker processes."""
