"""One offline HTML page that shows how the taggers do, and where they differ."""
