"""Results as files, tables and pictures. Nothing here imports torch."""
