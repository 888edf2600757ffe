"""Documents for people: the room report and the survey spreadsheet."""
