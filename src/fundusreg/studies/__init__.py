"""Work on many images: series, mosaics, comparisons and batches."""
