"""Where vital signs come from, a file per kind of source."""
