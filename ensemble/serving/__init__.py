"""Serves an extractor over HTTP. Only `limits` imports without the extra `serve`."""
