"""The `roomprint` command, one file a job. Each imports what it needs only when it runs."""
