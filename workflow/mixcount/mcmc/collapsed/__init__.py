"""The collapsed kernel: a chain over partitions of the rows, with the component parameters integrated out."""
