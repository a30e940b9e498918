"""Monte-Carlo simulation: synthetic sources, blocks of trials and threads."""
