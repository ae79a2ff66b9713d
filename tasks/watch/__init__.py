"""Rebuilds on every save."""

RUN_HELP = "a shell command to run after each good round that changed something"
POLL_HELP = "poll for changes, for network and container mounts that send no events"
