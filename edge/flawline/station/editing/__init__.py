"""Changes to the station's files from the page: drafted, checked, previewed, saved and undone."""
