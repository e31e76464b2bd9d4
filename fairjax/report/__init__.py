"""Results as JSON, terminal tables and one offline HTML page."""
