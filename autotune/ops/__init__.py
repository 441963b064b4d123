"""The op families. Each folder holds all there is to know about one of them."""
