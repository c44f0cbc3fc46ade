"""The pages under /dq/ and their JSON API."""
