"""Files to take away: the HTML report, PNG and CSV."""
