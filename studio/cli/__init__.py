"""The `studio` command. What a command needs is imported only when it runs."""
