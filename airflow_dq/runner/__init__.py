"""The one path: render, plan scans, measure, look up baselines, evaluate, record, alert."""
