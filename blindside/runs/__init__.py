"""What a run is and what it leaves: a job, its folder and the results table. Nothing here imports torch."""
