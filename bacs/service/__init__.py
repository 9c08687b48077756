"""The running service: its cycle, its jobs and its clock."""
