"""The frames of runs, on their way to readers in this process and in others."""
