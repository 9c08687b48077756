"""From a file as a vendor wrote it to series of numbers, by general rules about tables."""
