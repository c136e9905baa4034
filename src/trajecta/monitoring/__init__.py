"""After deployment: monitoring, recalibrating to a site, and planning a trial."""
