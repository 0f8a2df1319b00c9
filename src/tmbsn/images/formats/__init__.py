"""One module for each container, and the structures that several of them share."""
