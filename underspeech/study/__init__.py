"""The application: what a working folder holds, and what can be done with it. Here the two stages meet."""
