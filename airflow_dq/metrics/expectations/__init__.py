"""Expectations of Great Expectations. The common ones are compiled to SQL, with the verdict that it gives on pandas."""
