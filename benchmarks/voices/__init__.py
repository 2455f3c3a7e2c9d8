"""How well `voices` tells who speaks when."""
