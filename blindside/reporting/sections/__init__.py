"""One module for each part of the report. A section that does not apply comes back empty."""
