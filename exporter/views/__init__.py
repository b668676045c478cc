"""What people are told, as JSON documents. The terminal and the page only lay these out."""
