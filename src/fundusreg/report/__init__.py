"""Result folders, the page that shows them, and the review server."""
