"""The leaderboard: its plan in TOML files, the command that plays it, and its page."""
